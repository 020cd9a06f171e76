package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-replication/internal/dev/rig"
)

// loadPagila loads the public sample database, which is kept beside the checkout and not in it.
func (w world) loadPagila() {
	w.t.Helper()
	samples := filepath.Join(rig.Root(w.t), "..", "shared", "samples")
	if _, err := os.Stat(samples); err != nil {
		w.t.Skipf("Pagila is absent: %v", err)
	}
	w.source.Script(filepath.Join(samples, "pagila-schema.sql"))
	w.source.Script(filepath.Join(samples, "pagila-data.sql"))
}

func TestPagila(t *testing.T) {
	w := newWorld(t)
	w.loadPagila()
	tables := strings.Fields(w.source.Text(`select relname from pg_class
		where relnamespace = 'public'::regnamespace and relkind in ('r', 'p') and not relispartition`) + " customer_list")
	var blocks []string
	for _, table := range tables {
		blocks = append(blocks, fmt.Sprintf("source_table = %q", table))
	}
	w.Configure("pagila", "", blocks...)
	w.Require()
	w.Apply()
	w.target.WantEqual(w.source, tables...)
	w.wantEmptyPlan()

	late := w.source.Session()
	late.Exec("begin; insert into language (name) values ('Esperanto')")
	w.source.Exec(`insert into actor (first_name, last_name) values ('A', 'B');
		update film set rating = 'R', special_features = special_features || '{Extra}', description = 'new words' where film_id < 50;
		update actor set actor_id = actor_id + 1000 where actor_id < 10;
		update customer set last_name = 'C' where customer_id = 1;
		update payment set payment_date = payment_date + interval '31 days' where payment_date < '2022-02-01';
		delete from payment where payment_id % 7 = 0;
		truncate film_category; insert into film_category values (1, 1)`)
	w.want("sync pagila", 0)
	w.target.WantEqual(w.source, tables...)
	late.Exec("commit")
	w.want("sync pagila", 0, "public.language 1 0 0")
	w.target.WantEqual(w.source, tables...)
	w.want("verify pagila", 0)
	w.wantEmptyPlan()

	w.Destroy()
	w.source.WantNothingOfOurs()
	w.target.WantEqual(w.source, tables...)
}

func TestPagilaSplitByStore(t *testing.T) {
	w := newWorld(t)
	w.loadPagila()
	w.Configure("store", "parameters = { store = 1 }\nrestrictions = { store = { where = \"store_id = @store\" } }")
	w.Write("schema.tf", "resource \"replication_schema\" \"all\" {\npolicy = replication_policy.p.id\nsource_schema = \"public\"\n}")
	w.Require()
	w.Apply()
	const ours = "customer_id in (select customer_id from customer where store_id = 1) and staff_id in (select staff_id from staff where store_id = 1)"
	const rentals = "rental where " + ours + " and inventory_id in (select inventory_id from inventory where store_id = 1)"
	for _, change := range []string{"", "update customer set store_id = 3 - store_id where customer_id % 5 = 0; update inventory set store_id = 1 where inventory_id % 7 = 0"} {
		w.source.Exec(change)
		w.want("sync store", 0)
		for table, rows := range map[string]string{
			"store": "store where store_id = 1", "customer": "customer where store_id = 1", "rental": rentals, "film": "film",
			"payment": "payment where " + ours + " and rental_id in (select rental_id from " + rentals + ")",
		} {
			w.target.WantChecksum(table, w.source.Checksum(rows))
		}
		w.wantEmptyPlan()
	}
	w.target.Want("select count(*) > 500 from payment", "t")
}
