// Checks a partial bundle, and that it extends an earlier checkpoint, with Go's own libraries.
//
//	verify BUNDLE EARLIER.json
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func open(checkpoint []byte, key note.Verifier) tlog.Tree {
	lines := strings.Split(must(note.Open(checkpoint, note.VerifierList(key))).Text, "\n")
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

func main() {
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(os.Args[1], name))) }
	lines := func(name string) [][]byte { return bytes.Split(bytes.TrimSpace(read(name)), []byte("\n")) }

	key := must(note.NewVerifier(string(lines("key")[0])))
	tree := open(read("checkpoint"), key)

	events, proofs := lines("events.jsonl"), lines("proofs.jsonl")
	for i, event := range events {
		var line struct {
			Index int64
			Proof tlog.RecordProof
		}
		check(json.Unmarshal(proofs[i], &line))
		check(tlog.CheckRecord(line.Proof, tree.N, tree.Hash, line.Index, tlog.RecordHash(event)))
	}

	var earlier struct {
		Note  string
		Proof tlog.TreeProof
	}
	check(json.Unmarshal(must(os.ReadFile(os.Args[2])), &earlier))
	old := open([]byte(earlier.Note), key)
	check(tlog.CheckTree(earlier.Proof, tree.N, tree.Hash, old.N, old.Hash))

	fmt.Printf("%d events in a tree of %d, which extends %d\n", len(events), tree.N, old.N)
}
