//go:build unix

package main

import (
	"fmt"

	"terraform-provider-replication/internal/pgtest"
)

const restricted = "schedule = \"manual\"\nparameters = { site = %d }\nrestrictions = { parents = { where = \"site = @site\" } }"

// scope times restrictions: t depends on a thirtieth as many parents, of which a tenth belong.
func (b *bench) scope() {
	source, parents := b.source(), *rows/30
	source.Exec(fmt.Sprintf(`create table parents (id int primary key, site int not null); insert into parents select g, g %% 10 from generate_series(0, %d - 1) g;
		update t set account = id %% %[1]d where account >= %[1]d; alter table t add foreign key (account) references parents; create index on t (account)`, parents))
	source.Exec("vacuum analyze")
	for round := range *rounds {
		r := b.site(source, 0)
		load := b.timed(func() { r.Apply() })
		source.Exec(fmt.Sprintf("update parents set site = 1 - site where id %% 10 < 2 and id / 500 = %d", round))
		b.faster("Run after 100 restricted parents move, against loading the scope", 5, b.sync(r, "restricted run"), load)
		r.target.WantChecksum("t", source.Checksum("t where account in (select id from parents where site = 0)"))
		b.retire(r)
	}
	b.drop(source)
	b.fortySites()
}

func (b *bench) site(source *pgtest.DB, site int) replica {
	r := b.replicas(source, "manual")
	r.Configure("bench", fmt.Sprintf(restricted, site), `source_table = "parents"`, `source_table = "t"`)
	return r
}

func (b *bench) fortySites() {
	var sources [2]*pgtest.DB
	var sites []replica
	for i, count := range []int{1, 40} {
		sources[i] = b.Source.Database(b)
		sources[i].Exec(createTable + fmt.Sprintf(fillTable, 10000) + `; create table parents (id int primary key, site int);
			insert into parents select g, g % 40 from generate_series(0, 10000) g; alter table t add foreign key (account) references parents`)
		for site := range count {
			sites = append(sites, b.site(sources[i], site))
			sites[len(sites)-1].Apply()
		}
	}
	for round := range 2 * *rounds {
		var took [2]cost
		write := func(i int) func() {
			return func() {
				sources[i].Exec("vacuum t")
				took[i] = b.timed(func() {
					sources[i].Exec("set synchronous_commit = off")
					sources[i].Exec("do $$ begin for i in 1..50000 loop " + change + " where id = 1 + i % 10000; commit; end loop; end $$")
				})
			}
		}
		inTurn(round, write(0), write(1))
		b.slower("Writer's time with 40 sites, against one", 1.1, took[1], took[0])
	}
	for _, r := range sites {
		b.drop(r.target)
	}
	b.drop(sources[:]...)
}
