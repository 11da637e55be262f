package fixedoverhead

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

func TestEachQuestion(t *testing.T) {
	const settings = `{"shared": {"CPU": "500m", "memory": "2 GiB"}, "exclusive": {"cpu": 1, "memory": "6Gi"}}`
	sdktest.Conform(t, Definition, settings)
	calculator, err := Definition.New([]byte(settings))
	if err != nil {
		t.Fatal(err)
	}
	size := sdktest.Size
	for question, want := range map[sdk.SizeQuestion][][]int64{
		sdk.AskAdvertisedSizes: {size(2, 4, 1), size(2, 4, 1)},
		sdk.AskRealSizes:       {size(1.5, 2, 1), size(1, 0, 1)},
		sdk.AskLowestRealSizes: {size(1.5, 2, 1), size(1, -2, 1)},
		sdk.AskRequests:        {size(2.5, 6, 1), size(3, 10, 1)},
	} {
		req := sdktest.SizeRequest(question, 0)
		req.Queries = []sdk.SizeQuery{{Size: size(2, 4, 1)}, {Size: size(2, 4, 1), Exclusive: true}}
		if got := sdktest.Ask(t, wire.ResourceCalculator, calculator, req); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("question %d: got %v, want %v", question, got, want)
		}
	}
}

func TestBadAmountsAreRefused(t *testing.T) {
	for _, overhead := range []string{
		`{"cpu": -1}`, `{"memory": "2g"}`, `{"memory": "NaN"}`, `{"memory": 1e30}`, `{"cpu": null}`, `[1]`,
		`{"memory": "512m"}`, `{"cpu": "100M"}`, `{"memory": "unlimited"}`,
	} {
		if _, err := Definition.New([]byte(`{"shared": ` + overhead + `}`)); err == nil {
			t.Errorf("%s is accepted", overhead)
		}
	}
}
