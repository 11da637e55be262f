package identity

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

func TestEveryAnswerIsTheSizeAskedAbout(t *testing.T) {
	size := sdktest.Size(2, 8, 0.5)
	for _, question := range []sdk.SizeQuestion{sdk.AskRealSizes, sdk.AskAdvertisedSizes, sdk.AskLowestRealSizes, sdk.AskRequests} {
		req := sdktest.SizeRequest(question, 1)
		req.Queries[0].Size = size
		if got := sdktest.Ask(t, wire.ResourceCalculator, New(), req)[0]; !slices.Equal(got, size) {
			t.Errorf("question %d: got %v, want %v", question, got, size)
		}
	}
}
