#include "format/grid.h"

#include <stdlib.h>

#include "format/number.h"

enum {
    MAX_SHOWN = 1 << 22,
    MAX_BRACKETS = 1 << 26, /* bounds the text, as a high rank puts many around each element */
    POLL_INTERVAL = 1 << 15,
};

struct grid {
    const tpk_tensor *tensor;
    struct sample sample;
    struct number_style styles[2];
    int64_t linewidth;
    int64_t next; /* the number of the next element to write */
    bool cut;     /* even the narrowest edges leave too many elements, so the last are cut off */
    struct text *out;
};

static struct sample plan_sample(const tpk_tensor *tensor, const struct tpk_print_options *options)
{
    int64_t limit = MAX_BRACKETS / (tensor->rank + 1);
    limit = limit < MAX_SHOWN ? limit : MAX_SHOWN;
    limit = limit < options->max_elements ? limit : options->max_elements;
    struct sample sample = {.edge = KEEP_ALL};
    if (tensor->numel > options->threshold || tensor->numel > limit) {
        /* Search for the widest edges that keep within the limit. Narrowing them keeps every corner
         * of the tensor in sight, whereas stopping at the limit would lose its end. */
        int64_t fits = options->edgeitems ? 1 : 0;
        for (int64_t most = options->edgeitems < limit ? options->edgeitems : limit; fits < most;) {
            int64_t middle = most - (most - fits) / 2;
            if (sample_size(tensor, middle) <= limit)
                fits = middle;
            else
                most = middle - 1;
        }
        sample.edge = fits;
    }
    sample.count = sample_size(tensor, sample.edge);
    sample.count = sample.count < limit ? sample.count : limit;
    return sample;
}

static tpk_error *write_element(struct grid *grid)
{
    const struct element *element = &grid->sample.elements[grid->next++];
    char buffer[NUMBER_CAPACITY];
    size_t length = number_write(&grid->styles[0], element, buffer);
    if (length < grid->styles[0].width)
        text_repeat(grid->out, ' ', grid->styles[0].width - length);
    text_add_bytes(grid->out, buffer, length);
    if (grid->tensor->dtype->complex) {
        number_write(&grid->styles[1], element, buffer);
        text_printf(grid->out, "%s%sj", buffer[0] == '-' ? "" : "+", buffer);
    }
    if (grid->next % POLL_INTERVAL == 0)
        return target_poll(grid->tensor->target, (uint64_t)grid->next,
                           (uint64_t)grid->sample.count);
    return NULL;
}

static int64_t items_per_line(const struct grid *grid, size_t indent)
{
    size_t width = grid->styles[0].width + 2;
    if (grid->tensor->dtype->complex)
        width += grid->styles[1].width + 1;
    int64_t count = (grid->linewidth - (int64_t)indent) / (int64_t)width;
    return count > 1 ? count : 1;
}

static tpk_error *write_block(struct grid *grid, int dim, size_t indent)
{
    const tpk_tensor *tensor = grid->tensor;
    if (dim == tensor->rank)
        return write_element(grid);
    size_t inner_dims = (size_t)(tensor->rank - dim - 1);
    int64_t edge = grid->sample.edge;
    bool elided = sample_elides(edge, tensor->shape[dim]);
    int64_t items = elided ? 2 * edge + 1 : tensor->shape[dim];
    int64_t per_line = inner_dims ? 1 : items_per_line(grid, indent);

    text_add(grid->out, "[");
    for (int64_t item = 0; item < items; item++) {
        if (item && grid->cut && grid->next == grid->sample.count) {
            text_add(grid->out, ", ...");
            break;
        }
        if (item % per_line) {
            text_add(grid->out, ", ");
        } else if (item) {
            text_add(grid->out, ",");
            text_repeat(grid->out, '\n', inner_dims ? inner_dims : 1);
            text_repeat(grid->out, ' ', indent + 1);
        }
        if (elided && item == edge)
            text_add(grid->out, inner_dims || edge == 0 ? "..." : " ...");
        else
            TRY(write_block(grid, dim + 1, indent + 1));
    }
    text_add(grid->out, "]");
    return NULL;
}

tpk_error *format_grid(const tpk_tensor *tensor, const struct tpk_print_options *options,
                       size_t indent, struct text *out)
{
    if (tensor->values == VALUES_UNKNOWN)
        return error_new(TPK_UNREADABLE, "%s", tensor->why_no_values);
    if (tensor->numel == 0) {
        text_add(out, "[]");
        return NULL;
    }
    if (tensor->dtype->kind == DTYPE_OPAQUE && !options->bits_format)
        return error_new(TPK_INVALID, "%s values are not decoded; p/x shows the bits",
                         tensor->dtype->name);
    struct grid grid = {
        .tensor = tensor,
        .sample = plan_sample(tensor, options),
        .linewidth = options->linewidth,
        .out = out,
    };
    grid.cut = grid.sample.count < sample_size(tensor, grid.sample.edge);
    AUTO_FREE struct element *elements = calloc((size_t)grid.sample.count + 1, sizeof(*elements));
    if (!elements)
        return error_no_memory();
    grid.sample.elements = elements;
    TRY(tensor_gather(tensor, &grid.sample));
    for (unsigned i = 0; i < dtype_components(tensor->dtype); i++)
        grid.styles[i] = number_style_for(tensor, &grid.sample, i, options);
    return write_block(&grid, 0, indent);
}

tpk_error *format_grid_or_cause(const tpk_tensor *tensor, const struct tpk_print_options *options,
                                size_t indent, struct text *out, bool *shown)
{
    tpk_error *error = format_grid(tensor, options, indent, out);
    if (shown)
        *shown = !error;
    if (error)
        text_printf(out, "<%s>", tpk_error_message(error));
    return error_drop_unless_fatal(error);
}

bool grid_elides(const tpk_tensor *tensor, const struct tpk_print_options *options)
{
    return plan_sample(tensor, options).count < tensor->numel;
}
