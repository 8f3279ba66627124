package openai

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"regexp"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/conversations"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// picture returns a message that has only a square image.
func picture(t *testing.T, side int) openai.ChatCompletionMessageParamUnion {
	var data bytes.Buffer
	require.NoError(t, png.Encode(&data, image.NewGray(image.Rect(0, 0, side, side))))
	return openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
		openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{
			URL: "data:image/png;base64," + base64.StdEncoding.EncodeToString(data.Bytes()), Detail: "low",
		}),
	})
}

func TestAChatWithImagesFindsItsSessionAndNoOther(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Script("a", model.Reply{Text: "Black."})
	p := chatOf("a")
	p.Messages = append(p.Messages, picture(t, 8))
	key := option.WithHeader("Idempotency-Key", "once")
	answer, first := r.chat(p, key)
	_, again := r.chat(p, key)
	assert.Equal(t, first, again)
	require.Len(t, r.Requests("a"), 1)
	assert.Contains(t, r.Requests("a")[0].Prompt(), "See what is attached.")
	assert.Equal(t, "[image/png 8x8]", fmt.Sprint(r.Requests("a")[0].Media()))

	p.Messages[0] = picture(t, 9)
	_, err := r.sdk.Chat.Completions.New(r.Context(), p, key)
	refused(t, err, 409, "idempotency_key_reused", "")

	p.Messages = append(p.Messages, openai.AssistantMessage(answer), picture(t, 10))
	answer, other := r.chat(p)
	assert.NotEqual(t, first, other)
	assert.Regexp(t, `(?s)<user>\s+\[Attached: image-\w{8}\.png\]\n</user>.*image/png 9x9.*image/png 10x10$`, answer)

	p.Messages[0] = picture(t, 8)
	answer, continued := r.chat(p)
	assert.Equal(t, first, continued)
	assert.Equal(t, 1, strings.Count(answer, "I was sent"), answer)
}

func TestAFileOf20MiBReachesTheToolsOfANewConversation(t *testing.T) {
	r := newRig(t)
	conversation, err := r.sdk.Conversations.New(r.Context(), conversations.ConversationNewParams{})
	require.NoError(t, err)
	data := bytes.Repeat([]byte{0, 1, 254, 255}, 5<<20)
	content := responses.ResponseInputMessageContentListParam{{OfInputFile: &responses.ResponseInputFileParam{
		Filename: openai.String("dumps/core.bin"), FileData: openai.String(base64.StdEncoding.EncodeToString(data)),
	}}}
	_, err = r.sdk.Responses.New(r.Context(), responses.ResponseNewParams{
		Model: "a", Conversation: responses.ResponseNewParamsConversationUnion{OfString: openai.String(conversation.ID)},
		Input: responses.ResponseNewParamsInputUnion{
			OfInputItemList: responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage(content, "user")},
		},
	})
	require.NoError(t, err)

	path := regexp.MustCompile(`/\S+/core\.bin`).FindString(r.Requests("a")[0].Prompt())
	require.NotEmpty(t, path, r.Requests("a")[0].Prompt())
	sum, err := r.Parley("").Session(conversation.ID).Ask(r.Context(), "run: sha256sum "+path)
	require.NoError(t, err)
	assert.Contains(t, sum.Output, fmt.Sprintf("%x", sha256.Sum256(data)))
}

func TestASteerFromSomeoneElseJoinsTheAnswerAndTheChatGoesOn(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Script("a", r.Held("Left."), model.Reply{Text: "Right."})
	var first string
	sum, err := r.streamChat(r.Context(), chatOf("a", "Which way?"), func(chunk openai.ChatCompletionChunk) bool {
		if len(chunk.Choices) > 0 && chunk.Choices[0].Delta.Content == "Left." {
			_, err := r.Parley("").Session(first).Send(r.Context(), v1alpha1.Turn{Prompt: "Not left.", Steer: true})
			require.NoError(t, err)
			r.Release("Left.")
		}
		return true
	}, sessionInto(&first))
	require.NoError(t, err)
	assert.Equal(t, "Left.\n\nRight.", sum.Choices[0].Message.Content)
	assert.Equal(t, "stop", sum.Choices[0].FinishReason)

	_, next := r.chat(chatOf("a", "Which way?", "Left.\n\nRight.", "Thanks."))
	assert.Equal(t, first, next)
}
