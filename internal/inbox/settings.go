package inbox

import (
	"cmp"
	"errors"
	"fmt"

	"parley.dev/parley/api/v1alpha1"
)

// checkModelSettings repeats the schema's rules, which a posted turn does not pass through.
func checkModelSettings(turn *v1alpha1.Turn) error {
	s := turn.ModelSettings
	if turn.Steer && s != (v1alpha1.ModelSettings{}) {
		return errors.New("a steer shares the model calls of the turn that it joins, so it takes no modelSettings")
	}
	return cmp.Or(
		checkRange("maxOutputTokens", new(cmp.Or(s.MaxOutputTokens, 1)), 1, v1alpha1.MaxOutputTokens),
		checkRange("temperature", s.Temperature, 0, 2),
		checkRange("topP", s.TopP, 0, 1),
		checkRange("frequencyPenalty", s.FrequencyPenalty, -2, 2),
		checkRange("presencePenalty", s.PresencePenalty, -2, 2),
		checkRange("seed", s.Seed, -v1alpha1.MaxSeed, v1alpha1.MaxSeed),
	)
}

func checkRange[T int64 | float64](name string, value *T, least, most T) error {
	if value == nil || *value >= least && *value <= most {
		return nil
	}
	return fmt.Errorf("modelSettings.%s is %v, and must be from %v to %v", name, *value, least, most)
}
