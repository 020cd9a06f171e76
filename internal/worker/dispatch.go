package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"terraform-provider-replication/internal/catalog"
)

const dispatchPace = 500 * time.Millisecond

func (s *site) dispatchUntilLost(ctx context.Context) error {
	for {
		var tasks []catalog.Task
		err := s.withControl(func(ctx context.Context) (err error) {
			tasks, err = s.choose(ctx)
			return err
		})
		if err == nil {
			err = s.enqueue(ctx, tasks)
		}
		if err != nil {
			return err
		}
		s.note(s.conn.Database, nil)
		select {
		case <-ctx.Done():
			return nil
		case <-s.freed:
		case <-time.After(dispatchPace):
		}
	}
}

// choose returns the most urgent tasks that no one owns. It returns no more than this worker has room for,
// so the queue stays short and a task that falls due later can still go first.
func (s *site) choose(ctx context.Context) ([]catalog.Task, error) {
	if err := s.announce(ctx); err != nil {
		return nil, err
	}
	due, err := catalog.Catalog{Conn: s.conn}.Due(ctx)
	if err != nil {
		return nil, err
	}
	room := maps.Clone(s.slots)
	for task, recall := range s.owned {
		// An apply has changed or removed it. A helper ends with its load.
		lead := task
		if task.Work == catalog.Helping {
			lead.Work, lead.Seat = catalog.Loading, 0
		}
		if room[task.Work]--; !slices.Contains(due, lead) {
			recall()
		}
	}
	due = slices.DeleteFunc(due, func(t catalog.Task) bool { return s.policies[t.PolicyUID].UID == "" || s.owned[t] != nil })
	if len(due) == 0 {
		return nil, nil
	}
	locks := make([]string, len(due))
	for i, task := range due {
		locks[i] = lockName(task)
	}
	held, err := s.conn.Held(ctx, locks...)
	var chosen []catalog.Task
	for i := range held {
		if work := due[i].Work; !held[i] && room[work] > 0 {
			room[work]--
			chosen = append(chosen, due[i])
		}
	}
	return chosen, err
}
