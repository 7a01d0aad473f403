package config

import "strings"

const notSupported = "is not supported by this version of slipway"

// unsupported reports whether word, a key or a value at path, is part of the format but not built.
func unsupported(path, word string) bool {
	words := map[string]string{
		"kubernetes.distribution": "rke2",
		"network.cni":             "canal",
	}[withoutIndexes(path)]
	_, found := matchFold(word, strings.Fields(words))
	return found
}
