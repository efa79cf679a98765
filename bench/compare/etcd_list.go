// etcd-list reads all keys in pages, as Kubernetes does, which etcd's own benchmark cannot do. It
// uses etcd's Go client, checks each listing, and prints its summary in the benchmark's words.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
)

// These bounds hold every key that the benchmark writes. Kubernetes' ranges have an end too.
const first, end = "\x00", "\xff"

// list reads the first page at the newest revision, and the others at the revision of the first.
func list(client *etcd.Client, keys, pageKeys int64) error {
	from, revision, left := first, int64(0), keys
	for more := true; more; {
		page, err := client.Get(context.Background(), from,
			etcd.WithRange(end), etcd.WithLimit(pageKeys), etcd.WithRev(revision))
		if err != nil {
			return err
		}
		got := int64(len(page.Kvs))
		if page.Count != left || got != min(left, pageKeys) || page.More != (got < left) {
			return fmt.Errorf("with %d keys left, a page has %d keys, count %d and more %t",
				left, got, page.Count, page.More)
		}
		if revision == 0 {
			revision = page.Header.Revision
		}
		from, left, more = string(page.Kvs[got-1].Key)+"\x00", left-got, page.More
	}
	return nil
}

func main() {
	endpoint := flag.String("endpoints", "", "the server, as HOST:PORT")
	keys := flag.Int64("keys", 100000, "how many keys the server holds")
	pageKeys := flag.Int64("page", 500, "keys in a page")
	total := flag.Int("total", 1, "how many times to list them")
	flag.Parse()
	log.SetFlags(0)
	if *endpoint == "" || *keys < 1 || *pageKeys < 1 || *total < 1 {
		log.Fatal("--endpoints is required, and --keys, --page and --total must be at least 1")
	}

	client, err := etcd.New(etcd.Config{Endpoints: []string{*endpoint}})
	if err != nil {
		log.Fatal(err)
	}
	started := time.Now()
	for i := 0; i < *total; i++ {
		if err := list(client, *keys, *pageKeys); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("Summary:\n  Requests/sec:\t%g\n", float64(*total)/time.Since(started).Seconds())
}
