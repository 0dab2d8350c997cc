package main

import (
	"context"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/warren-queue/warren/internal/address"
	"github.com/warren-queue/warren/jobs"
)

func compactCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "compact",
		Short: "Return the database's unused space to the file system",
		Long: `Return the database's unused space to the file system. Without this, it is kept for
new jobs. Writers wait while a SQLite file is rewritten.`,
		Example: `  warren delete --state done --yes
  warren compact`,
		Args: operands,
		RunE: a.withClient(func(ctx context.Context, client *jobs.Client, _ []string) error {
			before, name := sizeOnDisk(a.address()), address.Display(a.address())
			err := a.spin("Compacting", func() error { return client.Store().Compact(ctx) })
			if after := sizeOnDisk(a.address()); after < before {
				return a.sayUnless(err, "Compacted %s from %s to %s.", name, humanize.Bytes(before), humanize.Bytes(after))
			}
			return a.sayUnless(err, "Compacted %s.", name)
		}),
	}
}

// sizeOnDisk is the size of a SQLite file with its log, or 0 for a server.
func sizeOnDisk(path string) (size uint64) {
	for _, name := range []string{path, path + "-wal"} {
		if info, err := os.Stat(name); err == nil {
			size += uint64(info.Size())
		}
	}
	return size
}
