//go:build unix

package main

import (
	"fmt"
	"slices"

	"terraform-provider-replication/internal/dev/rig"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

// growth times each method and mode through its life, on the table and on one a tenth of its size.
func (b *bench) growth() {
	var kinds [][2]string
	for _, method := range spec.Methods {
		if method != spec.Auto {
			kinds = append(kinds, [2]string{string(method), fmt.Sprintf("method = %q\n%s", method, cursors[method])})
		}
	}
	for _, mode := range spec.Modes {
		if mode != spec.Mirror {
			kinds = append(kinds, [2]string{string(mode), fmt.Sprintf("mode = %q", mode)})
		}
	}
	if kinds = slices.DeleteFunc(kinds, func(kind [2]string) bool { return !chosen("growth/" + kind[0]) }); len(kinds) == 0 {
		return
	}
	small, large := b.Source.Database(b), b.source()
	small.Exec(createTable + fmt.Sprintf(fillTable, *rows/10))
	small.Exec("vacuum (freeze, analyze) t")
	for round, kind := range kinds {
		few, many := b.life(small, kind[1], round), b.life(large, kind[1], round)
		for i, step := range []string{"apply", "sync", "verify", "status and plan", "destroy"} {
			b.slower(fmt.Sprintf("Ten times the rows, `%s`, %s", kind[0], step), 12, many[i], few[i])
		}
	}
	b.drop(small, large)
}

var cursors = map[spec.Method]string{spec.ModifiedAt: `cursor = "changed"`, spec.AddDate: `cursor = "changed"`, spec.AutoIncrement: `cursor = "id"`}

// life syncs a change to a hundredth of the rows.
func (b *bench) life(source *pgtest.DB, attributes string, round int) (costs []cost) {
	r := b.replica(source, attributes)
	costs = append(costs, b.timed(func() { b.memory("first load of each method and mode", r.Apply()) }))
	source.Exec(fmt.Sprintf("%s where id %% 100 = %d", change, round))
	costs = append(costs, b.sync(r, "sync of each method and mode"),
		b.measure(func() { r.Must(rig.Name, "verify", "bench") }),
		b.measure(func() {
			r.Must(rig.Name, "status")
			r.Must("terraform", "plan", "-detailed-exitcode")
		}),
		b.measure(r.Destroy))
	b.drop(r.target)
	return costs
}
