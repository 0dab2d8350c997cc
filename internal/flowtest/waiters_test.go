package flowtest

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren-queue/warren/internal/engine"
	"github.com/warren-queue/warren/internal/testdb"
	"github.com/warren-queue/warren/jobs"
	"github.com/warren-queue/warren/store"
)

// A store reads many gates with one statement, which must not lose or repeat a waiter where its window ends.
func TestWaitersOfManyGatesAreTheFirstOfEach(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(outer *testing.T, at string) {
		ctx, client := outer.Context(), testdb.Client(outer, at)
		if err := client.DeclareQueue(ctx, "q", jobs.KeyConcurrency(1)); err != nil {
			outer.Fatal(err)
		}
		var gates []string
		waiting := map[string][]int64{}
		for i, length := range slices.Repeat([]int{1, 0, 2, 1, 1, 90, 3, 0, 0, 7}, 4) {
			key := fmt.Sprint([]string{"k", "K", "é"}[i%3], i)
			receipts, err := jobs.Define[string]("q").EnqueueMany(ctx, client, make([]string, 1+length), jobs.LimitKey(key))
			if err != nil {
				outer.Fatal(err)
			}
			gates = append(gates, engine.LimitGate("q", key))
			for _, receipt := range receipts[1:] {
				waiting[gates[i]] = append(waiting[gates[i]], receipt.ID)
			}
		}
		rapid.Check(outer, func(t *rapid.T) {
			for range 10 {
				asked := rapid.Permutation(gates).Draw(t, "gates")[:rapid.IntRange(0, len(gates)).Draw(t, "how many")]
				limit := oneOf(t, "limit", 1, 2, 5, 100)
				var got, want []int64
				for _, gate := range asked {
					want = append(want, waiting[gate][:min(limit, len(waiting[gate]))]...)
				}
				must(t, client.Store().Read(ctx, func(r store.Reader) (err error) {
					got, err = r.Waiters(asked, limit)
					return err
				}))
				slices.Sort(got)
				if slices.Sort(want); !slices.Equal(got, want) {
					t.Fatalf("got %v, want %v", got, want)
				}
			}
		})
	})
}
