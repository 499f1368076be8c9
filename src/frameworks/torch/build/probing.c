/* What a front end needs in order to probe the debuggee's PyTorch. */
#include "frameworks/torch/tensor/decode.h"
#include "request.h"
#include "session.h"

tpk_error *tpk_private_torch_library(tpk_session *session, const char **ret)
{
    REQUEST(request, session);
    struct reader reader = reader_for(&request.reader, &torch_framework);
    struct decoder *decoder;
    TRY(torch_decoder(&reader, &decoder));
    TRY(torch_identify(decoder->build));
    *ret = decoder->build->install.library;
    return NULL;
}

const char *tpk_private_missed_part(const tpk_session *session, size_t index)
{
    const struct torch_build *build = session->frameworks[FRAMEWORK_torch].details;
    for (unsigned part = 0; build && part < PART_COUNT; part++)
        if (build->worth_probing & PART_BIT(part) && torch_parts[part].automatic && index-- == 0)
            return torch_parts[part].name;
    return NULL;
}
