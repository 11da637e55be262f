// Package dashboard shows a Berth in a browser.
//
// Its static files hold no data, and need no token. Their script fetches each page as
// HTML with the user's token in a header, and writes through the REST API. There is no
// cookie, so a request that another site causes carries no credential.
package dashboard

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine"
)

// A page rests for many times as long as it took to draw, so a large or busy server is asked less often.
const (
	restPerWork         = 100
	leastRest, mostRest = time.Second, 15 * time.Second
)

//go:embed pages
var pageFiles embed.FS

// templates are parsed at first use, which spares each start of the command line.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(words).ParseFS(pageFiles, "pages/*.html"))
})

// A page is listed in a section of the navigation, and drawn by the template of its name.
type page struct {
	section string
	draw    func(context.Context, request, *template.Template, *bytes.Buffer) error
}

func pageOf[Model any](section string, gather func(context.Context, request) (Model, error)) page {
	return page{section, func(ctx context.Context, r request, t *template.Template, out *bytes.Buffer) error {
		model, err := gather(ctx, r)
		if err != nil {
			return err
		}
		return t.Execute(out, model)
	}}
}

var pages = map[string]page{
	"fleet":        pageOf("fleet", gatherFleet),
	"host":         pageOf("fleet", gatherHost),
	"queue":        pageOf("queue", gatherQueue),
	"job":          pageOf("queue", gatherJob),
	"reservations": pageOf("reservations", gatherReservations),
	"strategies":   pageOf("strategies", gatherStrategies),
	"policies":     pageOf("policies", gatherPolicies),
	"events":       pageOf("events", gatherEvents),
}

// Render draws a page as the user of an embedded Berth's service may see it.
func Render(ctx context.Context, service api.Service, name string, query url.Values) ([]byte, error) {
	page, known := pages[name]
	if !known {
		return nil, api.ErrNotFound.Errorf("the dashboard has no page %.50q", name)
	}
	survey, err := engine.NewSurvey(ctx, service)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	layout, start := templates().Lookup(name+".html"), time.Now()
	if err := page.draw(ctx, request{survey, query}, layout, &out); err != nil {
		return nil, err
	}
	rest := min(max(restPerWork*time.Since(start), leastRest), mostRest)
	err = templates().ExecuteTemplate(&out, "about", about{page.section, survey.User, rest.Milliseconds()})
	return out.Bytes(), err
}

// about tells the script what to show around a page, and how many milliseconds to wait before it asks again.
type about struct {
	Section string
	User    api.User
	Rest    int64
}

// A request is what a page is gathered from.
type request struct {
	*engine.Survey
	query url.Values
}

// A choice is a drop-down list of a page's filter.
type choice struct {
	Label, Name, Value string
	Options            []string
	// Blank, if set, is the label of a first option that has no value.
	Blank string
}

// choose reads a choice from the query. Anything but one of its options is the fallback.
func (r request) choose(c choice, fallback string) choice {
	if c.Value = r.query.Get(c.Name); !slices.Contains(c.Options, c.Value) {
		c.Value = fallback
	}
	return c
}

// choosePool reads the choice of a pool, and returns those that it covers. With no fallback, the default is all.
func (r request) choosePool(ctx context.Context, fallback string) (c choice, chosen []*api.Pool, err error) {
	c = choice{Label: "Pool", Name: "pool", Value: r.query.Get("pool")}
	if c.Value == "" {
		c.Value = fallback
	}
	if fallback == "" {
		c.Blank = "all"
	}
	for pool, err := range api.All(ctx, r.Pools, api.Query{}) {
		if err != nil {
			return c, nil, err
		}
		if c.Options = append(c.Options, pool.Name); c.admits(pool.Name) {
			chosen = append(chosen, pool)
		}
	}
	if len(chosen) == 0 {
		return c, nil, api.ErrNotFound.Errorf("%s not found", api.Ref{Kind: api.KindPool, Name: c.Value}.Describe())
	}
	return c, chosen, nil
}

func (c choice) admits(value string) bool { return c.Value == "" || c.Value == value }

// linkWith is the address of a page with the request's query, and one parameter changed.
func (r request) linkWith(page, name, value string) string {
	query := url.Values{name: {value}}
	for other := range r.query {
		if other != name {
			query.Set(other, r.query.Get(other))
		}
	}
	return "#/" + page + "?" + query.Encode()
}

// A search is what was typed to narrow a list: part of a name in any letter case, or LABEL=VALUE.
type search struct{ Text, lower string }

func (r request) search() search {
	text := strings.TrimSpace(r.query.Get("find"))
	return search{text, strings.ToLower(text)}
}

func (s search) finds(labels api.Labels, texts ...string) bool {
	if s.Text == "" {
		return true
	}
	if name, wanted, isLabel := strings.Cut(s.Text, "="); isLabel {
		if value, has := labels[strings.TrimSpace(name)]; has && strings.EqualFold(value, strings.TrimSpace(wanted)) {
			return true
		}
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), s.lower) })
}
