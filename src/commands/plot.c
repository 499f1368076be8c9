/* plot: a histogram and a heat map, in the terminal or in a picture. */
#include "format/plot.h"

#include "commands/command.h"
#include "format/describe.h"

struct plotted {
    const tpk_tensor *tensor;
    const char *drawing; /* for the terminal; NULL if a picture was written */
};

static tpk_error *compute(struct run *run, void *result)
{
    struct plotted *plotted = result;
    TRY(run_tensor(run, 0, &plotted->tensor));
    run_add_caveats_of(run, plotted->tensor, false);
    const tpk_tensor *tensor = tensor_unwrap(plotted->tensor);
    if (run->invocation->word)
        return plot_png(tensor, run->scan, run->invocation->word);
    AUTO_TEXT drawing = {0};
    TRY(plot_text(tensor, run->scan, run->settings.width, run->settings.colour, &drawing));
    plotted->drawing = text_move(&drawing, run->arena);
    return NULL;
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    const struct plotted *plotted = result;
    text_add(out, plotted->drawing ? "" : "Plotted ");
    TRY(describe_tensor(plotted->tensor, TPK_STYLE_BRIEF, NULL, out));
    if (plotted->drawing)
        text_add(out, plotted->drawing);
    else
        text_printf(out, " in %s.", run->invocation->word);
    describe_device_caveat(plotted->tensor, out);
    return NULL;
}

const struct command plot_command = {
    .gdb_name = "tensor plot",
    .program_name = "plot",
    .summary = "Draw a histogram and a heat map of a tensor, with NaNs marked.",
    .operands = "EXP [FILE.png]",
    .options = WITH_RAW_VIEW,
    .pattern = TENSOR_AND_PICTURE,
    .result_size = sizeof(struct plotted),
    .compute = compute,
    .add_text = add_text,
};
