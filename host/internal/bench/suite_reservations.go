package main

import "context"

func init() {
	register("reservations", "one more on a plan of 10,000 over 30 days, at one-second steps", reservations)
}

func reservations(ctx context.Context, l *lab) ([]figure, error) {
	var quotes []quote
	for _, settings := range []string{"spread", "greedy", "quotas"} {
		plan := "Plan/" + settings
		quotes = append(quotes,
			quote{plan + "/create/slack=12h", "median-ms", settings + ", create, up to 12 hours of slack", "ms", under(1)},
			quote{plan + "/create/slack=720h", "median-ms", settings + ", create, up to 30 days of slack", "ms", under(1)},
			quote{plan + "/displace", "median-ms", settings + ", create that displaces", "ms", under(20)})
	}
	return goBenchmark{"host/internal/reservation", "^BenchmarkPlan$", "300x", l.rounds(3)}.quote(ctx, quotes...)
}
