package kube

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Config finds a cluster as kubectl does: by the file, else $KUBECONFIG or ~/.kube/config,
// else the service account of the pod that it runs in. An empty context is the current one.
func Config(kubeconfig, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes cluster is configured: name a kubeconfig file, or run in a pod")
	}
	return config, err
}

// connect leaves it to the API server to limit the rate: the number of calls under way is bounded here.
func connect(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent, config.ContentType = -1, "berth", runtime.ContentTypeProtobuf
	return kubernetes.NewForConfig(config)
}

// connectWriter gives each call a connection of its own. HTTP/2 costs both ends more CPU for
// each small request, and its health checks are of no use to calls that have a timeout.
func connectWriter(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"}
	return connect(config)
}
