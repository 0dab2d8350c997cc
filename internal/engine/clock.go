package engine

import (
	"context"

	"github.com/warren-queue/warren/internal/rules"
	"github.com/warren-queue/warren/store"
)

// followClock drops the plans that were made by a clock that has since gone back.
// On the first pass it has to assume that, since nobody may have been watching.
func (s *sweeper) followClock(ctx context.Context, now store.Time) (err error) {
	if now < s.lastPass {
		s.notBefore = nil
		err = s.rewindSchedules(ctx)
	}
	if err == nil {
		s.lastPass = now
	}
	return err
}

func (e *Engine) rewindSchedules(ctx context.Context) error {
	var ahead []store.Schedule
	err := e.store.Read(ctx, func(r store.Reader) (err error) {
		ahead, err = rewound(r)
		return err
	})
	if err != nil || len(ahead) == 0 {
		return err
	}
	return e.change(ctx, func(t *txn) error {
		ahead, err := rewound(t)
		t.check(err)
		for _, s := range ahead {
			t.check(t.SaveSchedule(s))
		}
		return nil
	})
}

// rewound returns the schedules whose next tick is too far ahead, corrected.
func rewound(r store.Reader) (ahead []store.Schedule, err error) {
	schedules, err := r.Schedules(nil)
	for _, s := range schedules {
		cron, unknownZone := rules.ParseCron(s.Spec, s.Zone)
		if unknownZone != nil {
			continue
		}
		if next := store.TimeOf(cron.Rewind(s.Next.Time(), r.Now().Time())); next < s.Next {
			s.Next = next
			ahead = append(ahead, s)
		}
	}
	return ahead, err
}
