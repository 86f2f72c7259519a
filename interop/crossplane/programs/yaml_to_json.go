// Reads a JSON list of YAML texts, and prints the JSON text of each, or null where the library refuses it.
package main

import (
	"encoding/json"
	"log"
	"os"

	"sigs.k8s.io/yaml"
)

func main() {
	var texts []string
	if err := json.NewDecoder(os.Stdin).Decode(&texts); err != nil {
		log.Fatal(err)
	}
	answers := make([]any, len(texts))
	for i, text := range texts {
		if converted, err := yaml.YAMLToJSON([]byte(text)); err == nil {
			answers[i] = string(converted)
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(answers); err != nil {
		log.Fatal(err)
	}
}
