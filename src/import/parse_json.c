/* When Jansson 2.14 cannot grow its buffer for tokens, it drops a character and goes on. If that is
 * the last of a token, it then overruns the buffer or aborts. So we give it ["xxx...", TEXT], where
 * the padding makes the buffer grow until any token of the text fits. A failure then comes in the
 * midst of the padding, and there we can stop the parser safely by ending its input. */
#include "import/parse_json.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

struct feed {
    const struct text *text;
    size_t position, padding_end;
};

/* The padding goes a byte at a time, so that no byte follows a failed allocation. */
static size_t feed_parser(void *buffer, size_t room, void *context)
{
    struct feed *feed = context;
    size_t left = errno == ENOMEM ? 0 : feed->text->length - feed->position;
    size_t most = feed->position < feed->padding_end ? 1 : room;
    size_t length = left < most ? left : most;
    memcpy(buffer, feed->text->data + feed->position, length);
    feed->position += length;
    return length;
}

tpk_error *parse_json(const char *text, size_t length, json_t **ret)
{
    /* The buffer doubles from 16 bytes, so a token just over half of `power` takes it there. */
    size_t power = 32;
    while (power < length + 2)
        power *= 2;
    AUTO_TEXT padded = {0};
    text_add(&padded, "[\"");
    text_repeat(&padded, 'x', power / 2 + 2);
    text_add(&padded, "\",");
    struct feed feed = {&padded, .padding_end = padded.length};
    text_add_bytes(&padded, text, length);
    text_add(&padded, "]");
    TRY(text_check(&padded));
    json_error_t fault;
    errno = 0;
    json_auto_t *pair = json_load_callback(feed_parser, &feed, JSON_REJECT_DUPLICATES, &fault);
    /* Jansson reports most failed allocations as bad syntax, or with no message. */
    if (errno == ENOMEM || (!pair && !fault.text[0]))
        return error_no_memory();
    if (json_array_size(pair) != 2)
        return error_new(TPK_CORRUPT, "%s", pair ? "it is not one value" : fault.text);
    *ret = json_incref(json_array_get(pair, 1));
    return NULL;
}
