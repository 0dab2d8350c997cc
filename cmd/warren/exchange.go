package main

import (
	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/jobs"
)

func exchangeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exchange",
		Short: "Declare, list and delete exchanges",
		Long:  "Declare, list and delete exchanges. An exchange copies a published job to the queues that are bound to it.",
		Example: `  warren exchange declare orders --type topic
  warren bind orders sms 'order.*'
  warren publish orders order.paid '{"id":42}'`,
	}
	cmd.AddCommand(
		exchangeDeclareCommand(a),
		&cobra.Command{
			Use:     "list",
			Short:   "List exchanges and their bindings",
			Example: "  warren exchange list",
			Args:    operands,
			RunE:    printAll(a, exchangeListing, (*jobs.Client).Exchanges),
		},
		a.onName(exchangeNames, (*jobs.Client).DeleteExchange, "Deleted the exchange %s.", &cobra.Command{
			Use:     "delete NAME",
			Short:   "Delete an exchange and its bindings; queues and jobs stay",
			Example: "  warren exchange delete orders",
		}),
	)
	return cmd
}

func exchangeDeclareCommand(a *app) *cobra.Command {
	var routing jobs.ExchangeType
	cmd := &cobra.Command{
		Use:   "declare NAME",
		Short: "Create an exchange",
		Long: `Create an exchange, unless it exists with the same type. It sends a job to:

  fanout  every bound queue
  direct  the queues bound with a pattern equal to the job's key
  topic   the queues whose pattern matches the key: * is one word, # is any number`,
		Example: "  warren exchange declare orders --type topic",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			if routing == "" {
				return usage("--type is missing: use fanout, direct or topic")
			}
			if err := rules.CheckName("exchange name", args[0]); err != nil {
				return err
			}
			client, err := a.create(cmd.Context())
			if err != nil {
				return err
			}
			return a.sayUnless(client.DeclareExchange(cmd.Context(), args[0], routing), "Declared the %s exchange %s.", routing, args[0])
		},
	}
	addChoice(cmd, "type", "the `TYPE`: fanout, direct or topic", &routing, jobs.Fanout, jobs.Direct, jobs.Topic)
	return cmd
}

type exchangeJSON struct {
	Exchange string            `json:"exchange"`
	Type     jobs.ExchangeType `json:"type"`
	Bindings []bindingJSON     `json:"bindings"`
}

type bindingJSON struct {
	Queue   string `json:"queue"`
	Pattern string `json:"pattern"`
}

var exchangeListing = listing[jobs.Exchange]{
	columns: []column{words("EXCHANGE"), words("TYPE"), words("QUEUE"), words("PATTERN")},
	rows: func(e jobs.Exchange) [][]string {
		if len(e.Bindings) == 0 {
			return [][]string{{e.Name, string(e.Type)}}
		}
		return mapped(e.Bindings, func(b jobs.Binding) []string { return []string{e.Name, string(e.Type), b.Queue, b.Pattern} })
	},
	json: func(e jobs.Exchange) any {
		return exchangeJSON{e.Name, e.Type, mapped(e.Bindings, func(b jobs.Binding) bindingJSON { return bindingJSON(b) })}
	},
	empty: "There are no exchanges. Create one with 'warren exchange declare NAME --type topic'.",
}
