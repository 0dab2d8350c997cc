package dashboard

import (
	"context"

	"github.com/warren-queue/warren/jobs"
)

type exchangeRow struct {
	jobs.Exchange
	More    int  // bindings that are not listed until the exchange is chosen
	Preview bool // Routed answers the request's key
	Routed  []string
}

func (v *visit) exchanges() error {
	exchanges, err := v.client.Exchanges(v.ctx)
	if err != nil {
		return err
	}
	rows := make([]exchangeRow, len(exchanges))
	for i, x := range exchanges {
		row, chosen := exchangeRow{Exchange: x}, x.Name == v.Param("exchange")
		if !chosen && len(x.Bindings) > maxListed {
			row.Bindings, row.More = x.Bindings[:maxListed], len(x.Bindings)-maxListed
		}
		if row.Preview = chosen && v.params.Has("key"); row.Preview {
			if row.Routed, err = v.client.Route(v.ctx, x.Name, v.Param("key")); err != nil {
				return err
			}
		}
		rows[i] = row
	}
	return v.show(view{template: "exchanges.html", Title: "Exchanges", Section: "exchanges", Data: rows})
}

func (v *visit) declareExchange() (outcome, error) {
	return outcome{next: "exchanges"}, v.client.DeclareExchange(v.ctx, v.Param("name"), jobs.ExchangeType(v.Param("type")))
}

// binding makes an action of Bind or Unbind.
func binding(method func(*jobs.Client, context.Context, string, string, ...string) error) func(*visit) (outcome, error) {
	return func(v *visit) (outcome, error) {
		return outcome{next: "exchanges"}, method(v.client, v.ctx, v.Param("exchange"), v.Param("queue"), v.Param("pattern"))
	}
}
