package chain_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/test/model"
)

func TestEachClassOfErrorHasItsAction(t *testing.T) {
	const (
		quick   = 100 * time.Millisecond
		backoff = (375 + 750) * time.Millisecond
	)
	type outcome struct {
		asked string
		took  time.Duration
	}
	for name, c := range map[string]struct {
		fault           model.Reply
		withNext, alone outcome
		cooldown        time.Duration
	}{
		"auth":                 {status(401), outcome{"ab", 0}, outcome{"a", 0}, 0},
		"billing":              {status(402), outcome{"ab", 0}, outcome{"a", 0}, time.Minute},
		"rate limit":           {status(429), outcome{"ab", 0}, outcome{"aaa", backoff}, time.Minute},
		"rate limit, hint":     {retryAfter(429, "7"), outcome{"ab", 0}, outcome{"aaa", 14 * time.Second}, 7 * time.Second},
		"rate limit for a day": {retryAfter(429, "86400"), outcome{"ab", 0}, outcome{"aaa", 20 * time.Minute}, 10 * time.Minute},
		"stale":                {hang, outcome{"ab", staleTimeout}, outcome{"aaa", 3 * staleTimeout}, 0},
		"overloaded":           {status(529), outcome{"aab", quick}, outcome{"aaa", backoff}, 0},
		"dropped stream":       {model.Reply{Text: "Half", Drop: true}, outcome{"aab", quick}, outcome{"aaa", backoff}, 0},
		"server":               {status(500), outcome{"aaab", backoff}, outcome{"aaa", backoff}, 0},
		"server, long hint":    {retryAfter(500, "60"), outcome{"ab", 0}, outcome{"aaa", 2 * time.Minute}, 0},
		"empty answer":         {model.Reply{}, outcome{"aaab", 2 * quick}, outcome{"aaa", 2 * quick}, 0},
		"bad request":          {status(400), outcome{"ab", 0}, outcome{"a", 0}, 0},
		"overflow, no shrink":  {status(413), outcome{"ab", 0}, outcome{"a", 0}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onChain(t, "ab", func(t *testing.T, s *session) {
				s.always("a", c.fault)
				start := time.Now()
				assert.Equal(t, "b", s.turn())
				assert.Equal(t, c.withNext.asked, s.asked())
				assert.Equal(t, c.withNext.took, time.Since(start))
				assert.Equal(t, c.cooldown, s.cooldown(0))
			})
			onChain(t, "a", func(t *testing.T, s *session) {
				s.always("a", c.fault)
				start := time.Now()
				assert.Equal(t, "ProviderError", s.turn())
				assert.Equal(t, c.alone.asked, s.asked())
				assert.Equal(t, c.alone.took, time.Since(start))
			})
		})
	}
}

func TestBackoffIsJitteredAndCapped(t *testing.T) {
	onChain(t, "a", func(t *testing.T, s *session) {
		s.chain.Clients[0].MaxAttempts, s.chain.Jitter = 100, func() float64 { return 0 }
		s.always("a", status(500))
		start := time.Now()
		s.turn()
		assert.Equal(t, (250+500+1000+2000+4000+8000+93*15000)*time.Millisecond, time.Since(start))
	})
}

func TestEachProviderGetsItsOwnAttempts(t *testing.T) {
	onChain(t, "ab", func(t *testing.T, s *session) {
		s.always("a", status(500))
		s.next("b", status(500), status(500))
		assert.Equal(t, "b", s.turn())
		assert.Equal(t, "aaabbb", s.asked())
	})
}

func TestFallbackKeepsFinishedToolCallsAndNeverWalksBack(t *testing.T) {
	onChain(t, "abc", func(t *testing.T, s *session) {
		s.next("a", model.Bash("one"), status(401))
		s.next("b", model.Bash("two"), status(429))
		s.next("c", model.Bash("three"))
		assert.Equal(t, "c", s.turn())
		assert.Equal(t, "aabbcc", s.asked())
		assert.Equal(t, []string{
			"user: hi", `assistant: bash{"command":"one"}`, "tool: ok", `assistant: bash{"command":"two"}`, "tool: ok",
			`assistant: bash{"command":"three"}`, "tool: ok",
		}, s.server.Requests("c")[1].Lines())
	})
}

func TestTextOfAFailedAttemptIsWithdrawnAndStillCounted(t *testing.T) {
	onChain(t, "a", func(t *testing.T, s *session) {
		s.next("a", model.Reply{Text: "Half an ans", Drop: true}, model.Reply{Text: "Whole."})
		s.turn()
		assert.Equal(t, "Whole.", s.shown)
		assert.EqualValues(t, 3, s.discarded.Output)
	})
}

func TestOverflowIsRetriedOnlyWhileTheRequestShrinks(t *testing.T) {
	onChain(t, "a", func(t *testing.T, s *session) {
		s.shrinks = 4
		s.always("a", status(413))
		assert.Equal(t, "ProviderError", s.turn())
		assert.Equal(t, "aaaaa", s.asked())
	})
}

func TestBudgetIsCheckedBeforeEveryAttempt(t *testing.T) {
	onChain(t, "ab", func(t *testing.T, s *session) {
		s.allow = func() error {
			if s.discarded.Tokens() > 0 {
				return conversation.Stop(conversation.BudgetExceeded, "spent")
			}
			return nil
		}
		s.always("a", model.Reply{Text: "Half", Drop: true})
		assert.Equal(t, "BudgetExceeded", s.turn())
		assert.Equal(t, "a", s.asked())
	})
}

func TestWaitForARetryCanBeCancelled(t *testing.T) {
	onChain(t, "a", func(t *testing.T, s *session) {
		s.always("a", retryAfter(429, "600"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		_, err := s.chain.Call(ctx, s)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestPrimaryIsRestoredAtTheNextTurnAndItsErrorCleared(t *testing.T) {
	onChain(t, "ab", func(t *testing.T, s *session) {
		s.next("a", status(401))
		assert.Equal(t, "b", s.turn())
		assert.Contains(t, s.state.Providers[0].LastError, "Auth (HTTP 401)")
		assert.Equal(t, "a", s.turn())
		assert.Equal(t, chain.Health{Name: "a", Model: "a"}, s.state.Providers[0])
	})
}

func TestThrottledPrimaryIsLeftAloneUntilItsCooldownEnds(t *testing.T) {
	onChain(t, "ab", func(t *testing.T, s *session) {
		s.next("a", status(429))
		s.turn()
		pass(59 * time.Second)
		s.turn()
		pass(time.Second)
		s.turn()
		assert.Equal(t, "ab"+"b"+"a", s.asked())
	})
}

func TestDeadPrimaryCoolsForLongerEachTimeUntilItAnswers(t *testing.T) {
	onChain(t, "ab", func(t *testing.T, s *session) {
		for _, seconds := range []float64{0, 30, 60, 120, 240, 480, 600, 600} {
			s.next("a", hang)
			s.turn()
			require.Equal(t, "ab", s.asked())
			require.InDelta(t, seconds, s.cooldown(0).Seconds(), 0)
			pass(s.cooldown(0))
		}
		assert.Equal(t, "a", s.turn())
		s.next("a", hang)
		assert.Equal(t, "b", s.turn())
		assert.Zero(t, s.cooldown(0))
	})
}

func TestCoolingFallbackIsPassedOverUnlessNoneIsLeft(t *testing.T) {
	onChain(t, "abc", func(t *testing.T, s *session) {
		s.always("a", status(401))
		s.next("b", status(429))
		s.turn()
		s.turn()
		assert.Equal(t, "abc"+"ac", s.asked())
	})
	onChain(t, "ab", func(t *testing.T, s *session) {
		s.always("a", status(401))
		s.next("b", status(402))
		assert.Equal(t, "ProviderError", s.turn())
		assert.Equal(t, "b", s.turn())
	})
}

func TestTurnStillCallsWhenEveryProviderIsCooling(t *testing.T) {
	onChain(t, "ab", func(t *testing.T, s *session) {
		s.next("a", status(429))
		s.next("b", status(402))
		assert.Equal(t, "ProviderError", s.turn())
		assert.Equal(t, "b", s.turn())
	})
}

func TestExhaustedChainNamesEachProviderAndItsError(t *testing.T) {
	onChain(t, "abc", func(t *testing.T, s *session) {
		s.next("a", status(429))
		s.next("b", hang)
		s.next("c", status(400))
		outcome, message := s.turnWithMessage()
		assert.Equal(t, "ProviderError", outcome)
		assert.Equal(t,
			"No provider answered. [a] RateLimit (HTTP 429): fault [b] Stale: no progress for 10s [c] BadRequest (HTTP 400): fault", message)
		assert.True(t, s.state.Exhausted)
		assert.Equal(t, "b", s.turn())
		assert.False(t, s.state.Exhausted)
	})
}

func TestErrorsOfTheLongestChainFitInATurnsMessage(t *testing.T) {
	onChain(t, "abcdefghijklmnop", func(t *testing.T, s *session) {
		for i := range s.state.Providers {
			s.state.Providers[i].Name = strings.Repeat("n", 63)
		}
		s.always("", model.Reply{Status: 413, Body: strings.Repeat("long ", 999)})
		_, message := s.turnWithMessage()
		assert.Equal(t, 16, strings.Count(message, "ContextOverflow"))
		assert.LessOrEqual(t, len(message), 8192)
	})
}

func TestOnlyANoticeableWaitIsAnnounced(t *testing.T) {
	onChain(t, "a", func(t *testing.T, s *session) {
		s.next("a", status(500), retryAfter(429, "15"))
		assert.Equal(t, "a", s.turn())
		require.Len(t, s.retries, 1)
		assert.Contains(t, s.retries[0].Cause, "429")
		assert.Equal(t, chain.Retry{Provider: "a", Cause: s.retries[0].Cause, Attempt: 3, MaxAttempts: 3, Wait: 15 * time.Second}, s.retries[0])
	})
}
