#include "torch/arguments.h"

#include <string.h>

#include "arch/x86_64.h"
#include "object/show.h"
#include "target/signature.h"
#include "torch/companions.h"
#include "torch/names.h"

enum {
    WORD = 8,
    MAX_HIDDEN = 2, /* a return slot and `this` */
    ITEMS_TESTED = 16,
    MAX_STRING = 200,
    /* In place of a number of integer registers. */
    IN_MEMORY = -1,
    UNKNOWN_CLASS = -2,
};

static const char *const register_names[TPK_ARGUMENT_REGISTERS] = {"rdi", "rsi", "rdx",
                                                                   "rcx", "r8",  "r9"};

/* One assumption about how many hidden arguments come first. */
struct reading {
    struct decoder *decoder;
    const struct tpk_call *call;
    int hidden, next_register, next_float;
    uint64_t next_slot; /* on the stack */
    bool tolerant;      /* of an argument that looks freed */
    bool lost;          /* after a parameter whose place is unknown */
    struct {
        const char *place;
        struct object value;
    } arguments[MAX_PARAMETERS];
};

static bool is_one_of(const char *type, const char *names)
{
    const char *name;
    for (size_t length; next_path(&names, &name, &length);)
        if (strncmp(type, name, length) == 0 && (name[length - 1] == '<' || type[length] == '\0'))
            return true;
    return false;
}

/* What is between the angle brackets, if the type is an optional. */
static const char *optional_of(const char *type, struct arena *arena)
{
    if (!is_one_of(type, "c10::optional<|std::optional<"))
        return NULL;
    const char *inner = strchr(type, '<') + 1;
    int length = (int)strlen(inner) - 1;
    while (length > 0 && inner[length - 1] == ' ')
        length--;
    return arena_printf(arena, "%.*s", length, inner);
}

#define SMALL_TYPES                                                                           \
    "bool|char|signed char|unsigned char|short|int|unsigned int|c10::ScalarType|c10::Layout|" \
    "c10::MemoryFormat|c10::Device|c10::DeviceType|c10::QScheme|c10::DispatchKey|caffe2::TypeMeta"
#define WORD_TYPES "long|unsigned long|c10::DispatchKeySet|c10::TensorOptions"
/* Not trivially copyable, so the caller passes the address of a copy. */
#define INDIRECT_TYPES                                                                          \
    "at::Tensor|at::TensorBase|c10::SymInt|c10::Scalar|c10::IValue|c10::Storage|at::Generator|" \
    "c10::List<|c10::intrusive_ptr<|c10::SmallVector<|std::vector<|std::shared_ptr<|std::"      \
    "function<|std::string|std::__cxx11::basic_string<"

/* How many integer registers a parameter takes. */
static int classify(struct decoder *decoder, const char *type)
{
    const char *inner = optional_of(type, decoder->arena);
    if (strchr("&*", type[strlen(type) - 1]) || is_one_of(type, SMALL_TYPES "|" WORD_TYPES) ||
        is_one_of(inner ? inner : type, INDIRECT_TYPES))
        return 1;
    if (is_one_of(type, "double|float"))
        return 0;
    if (is_one_of(type, "c10::ArrayRef<|c10::basic_string_view<|std::basic_string_view<"))
        return 2;
    if (inner && is_one_of(inner, SMALL_TYPES "|double|long"))
        return strcmp(inner, "long") == 0 ? 2 : 1;
    /* c10::optional packs an ArrayRef into two words; std::optional needs three. */
    bool packed = !strstr(decoder->layout->fields[IMPL_HAS_DEVICE].path, "_M_engaged");
    if (is_one_of(type, "c10::OptionalArrayRef<") || (inner && is_one_of(inner, "c10::ArrayRef<")))
        return packed ? 2 : IN_MEMORY;
    return inner && !packed && is_one_of(inner, "c10::basic_string_view<|std::basic_string_view<")
               ? IN_MEMORY
               : UNKNOWN_CLASS;
}

/* Takes the next parameter's words from the registers, or else from the stack. */
static tpk_error *take(struct reading *reading, const char *type, uint64_t words[3],
                       const char **place)
{
    struct decoder *decoder = reading->decoder;
    int count = classify(decoder, type);
    const char *inner = optional_of(type, decoder->arena);
    reading->lost |= count == UNKNOWN_CLASS;
    *place = "?";
    if (reading->lost)
        return NULL;
    bool in_registers =
        count != IN_MEMORY && reading->next_register + count <= TPK_ARGUMENT_REGISTERS;
    bool with_float = count == 0 || (inner && strcmp(inner, "double") == 0);
    if (in_registers && with_float && reading->next_float++ >= TPK_FLOAT_REGISTERS)
        in_registers = false;
    if (in_registers) {
        memcpy(words, reading->call->registers + reading->next_register, (size_t)count * WORD);
        /* An optional<double> is split: its flag goes in an integer register. */
        words[1] = with_float && count ? words[0] : words[1];
        if (with_float)
            words[count && starts_with(type, "c10::")] =
                reading->call->floats[reading->next_float - 1];
        *place = count ? register_names[reading->next_register]
                       : arena_printf(decoder->arena, "xmm%d", reading->next_float - 1);
        reading->next_register += count;
        return NULL;
    }
    size_t size = WORD * (size_t)(count == IN_MEMORY ? 3 : count + with_float);
    *place = "stack";
    reading->next_slot += size;
    return target_read(decoder->target, reading->next_slot - size, words, size);
}

static struct object nullopt(void)
{
    struct object none = text_object("nullopt");
    none.json = "null";
    return none;
}

static tpk_error *bad_optional(void)
{
    return error_new(TPK_CORRUPT, "not a valid optional");
}

static tpk_error *read_indirect(struct decoder *decoder, const char *type, uint64_t address,
                                struct object *ret, bool *known);

/* std::optional keeps its flag after the value, and c10::optional before. */
static tpk_error *read_optional(struct decoder *decoder, const char *type, const char *inner,
                                uint64_t address, struct object *ret, bool *known)
{
    bool flag_first = starts_with(type, "c10::"), scalar = strcmp(inner, "c10::Scalar") == 0;
    uint64_t size = scalar ? 4 * WORD : WORD, alignment = scalar ? 2 * WORD : WORD;
    uint8_t engaged;
    TRY(target_read(decoder->target, flag_first ? address : address + size, &engaged, 1));
    if (engaged > 1)
        return bad_optional();
    *ret = nullopt();
    return engaged ? read_indirect(decoder, inner, flag_first ? address + alignment : address, ret,
                                   known)
                   : NULL;
}

static tpk_error *read_words(struct decoder *decoder, uint64_t data, uint64_t count,
                             plain_reader *read_item, struct object *ret)
{
    struct span items;
    TRY(span_make(data, count, WORD, &items));
    for (uint64_t i = 0; i < count && i < ITEMS_TESTED; i++)
        TRY(read_item(decoder, data + i * WORD, &(struct object){0}));
    return list_object(decoder, "TensorList", items, WORD, read_item, ret);
}

/* A parameter that is, or is passed as, the address of a value. *known says whether it was read. */
static tpk_error *read_indirect(struct decoder *decoder, const char *type, uint64_t address,
                                struct object *ret, bool *known)
{
    static const struct {
        const char *types;
        plain_reader *read;
    } readers[] = {
        {"at::Tensor|at::TensorBase", read_handle},
        {"c10::Scalar", read_scalar},
        {"c10::SymInt", read_symint},
        {"c10::IValue", read_ivalue},
        {"c10::List<", read_list},
        {"c10::Storage", read_storage},
        {"at::TensorIterator|at::TensorIteratorBase", read_iterator},
        {"torch::autograd::AutogradContext", read_context},
    };
    const char *inner = optional_of(type, decoder->arena);
    struct span items;
    *known = true;
    for (size_t i = 0; i < COUNT(readers); i++)
        if (is_one_of(type, readers[i].types))
            return readers[i].read(decoder, address, ret);
    if (inner && is_one_of(inner, "at::Tensor|c10::Scalar|c10::SymInt"))
        return read_optional(decoder, type, inner, address, ret, known);
    if (starts_with(type, "std::vector<at::Tensor,")) {
        TRY(vector_read(decoder->target, address, WORD, &items));
        return read_words(decoder, items.data, (uint64_t)items.count, read_handle, ret);
    }
    if (starts_with(type, "std::vector<c10::IValue,")) {
        TRY(torch_need(decoder->build, PART_VALUES));
        TRY(vector_read(decoder->target, address, layout_size(decoder->layout, IVALUE), &items));
        return list_object(decoder, "Stack", items, layout_size(decoder->layout, IVALUE),
                           read_bare_ivalue, ret);
    }
    if (is_one_of(type, "c10::ArrayRef<at::Tensor>|c10::IListRef<at::Tensor>")) {
        /* An IListRef is an ArrayRef, a pointer to a List or a third thing, then a tag for which.
         */
        uint64_t words[3] = {0};
        TRY(target_read(decoder->target, address, words,
                        strstr(type, "IListRef") ? sizeof(words) : 2 * sizeof(*words)));
        uint32_t tag = (uint32_t)words[2];
        if (tag <= 1)
            return tag ? read_list(decoder, words[0], ret)
                       : read_words(decoder, words[0], words[1], read_handle, ret);
        if (tag > 2)
            return error_new(TPK_CORRUPT, "not a list of tensors");
    }
    *known = false;
    return NULL;
}

static tpk_error *read_direct(struct decoder *decoder, const char *type, const uint64_t words[3],
                              struct object *ret);

static tpk_error *read_direct_optional(struct decoder *decoder, const char *type, const char *inner,
                                       const uint64_t words[3], struct object *ret)
{
    bool array = starts_with(inner, "c10::ArrayRef<"),
         flag_first = starts_with(type, "c10::optional");
    size_t size = array                             ? 2 * WORD
                  : is_one_of(inner, "long|double") ? WORD
                                                    : is_one_of(inner, "bool|c10::ScalarType");
    if (size == 0)
        return NULL;
    const unsigned char *bytes = (const unsigned char *)words;
    uint64_t value[3] = {0};
    bool packed = array && classify(decoder, type) != IN_MEMORY;
    unsigned engaged = packed ? words[0] || !words[1] : bytes[flag_first ? 0 : size];
    memcpy(value, bytes + (flag_first && !packed ? size : 0), size);
    if (engaged > 1)
        return bad_optional();
    *ret = nullopt();
    return engaged ? read_direct(decoder, inner, value, ret) : NULL;
}

static tpk_error *read_direct(struct decoder *decoder, const char *type, const uint64_t words[3],
                              struct object *ret)
{
    struct arena *arena = decoder->arena;
    const char *inner = optional_of(type, arena);
    if (starts_with(type, "c10::OptionalArrayRef<"))
        inner = arena_printf(arena, "c10::ArrayRef%s", strchr(type, '<'));
    if (inner)
        return read_direct_optional(decoder, type, inner, words, ret);
    if (is_one_of(type, "c10::ArrayRef<at::Tensor>"))
        return read_words(decoder, words[0], words[1], read_handle, ret);
    if (is_one_of(type, "c10::ArrayRef<long>|c10::ArrayRef<c10::SymInt>"))
        return read_words(decoder, words[0], words[1], read_symint, ret);
    if (is_one_of(type, "long|int")) {
        *ret = integer_object(arena, type[0] == 'i' ? (int32_t)words[0] : (int64_t)words[0]);
    } else if (strcmp(type, "bool") == 0) {
        if ((uint8_t)words[0] > 1)
            return error_new(TPK_CORRUPT, "not a bool");
        *ret = bool_object((uint8_t)words[0]);
    } else if (strcmp(type, "double") == 0) {
        double value;
        memcpy(&value, words, sizeof(value));
        *ret = double_object(arena, value);
    } else if (strcmp(type, "c10::ScalarType") == 0) {
        const struct dtype *dtype;
        TRY(torch_dtype(decoder->layout, (uint8_t)words[0], arena, &dtype));
        *ret = text_object(dtype->name);
    } else if (is_one_of(type, "c10::basic_string_view<|std::basic_string_view<")) {
        bool length_first = type[0] == 's';
        AUTO_TEXT text = {0};
        TRY(characters_read(decoder->target, words[length_first], words[!length_first], MAX_STRING,
                            &text));
        *ret = text_object(arena_printf(arena, "\"%s\"", text_move(&text, arena)));
    } else if (strcmp(type, "c10::DispatchKeySet") == 0) {
        *ret = text_object(torch_key_set(decoder->layout, words[0], arena));
    }
    return NULL;
}

static tpk_error *read_argument(struct reading *reading, const char *type, const char **place,
                                struct object *ret)
{
    struct decoder *decoder = reading->decoder;
    uint64_t words[3] = {0};
    TRY(take(reading, type, words, place));
    *ret = text_object(arena_printf(
        decoder->arena, reading->lost ? "<%.80s, in an unknown place>" : "<%.80s>", type));
    if (reading->lost)
        return NULL;
    int length = (int)strlen(type);
    while (length > 0 && strchr("&*", type[length - 1]))
        length--;
    char mark = type[length];
    if (length > 6 && starts_with(type + length - 6, " const"))
        length -= 6;
    const char *bare = arena_printf(decoder->arena, "%.*s", length, type),
               *inner = optional_of(bare, decoder->arena);
    if (!mark && !is_one_of(inner ? inner : bare, INDIRECT_TYPES))
        return read_direct(decoder, bare, words, ret);
    if (mark == '*' && (words[0] == 0 || type[strlen(type) - 2] == '*'))
        return NULL;
    struct object value;
    bool known = false;
    tpk_error *error = read_indirect(decoder, bare, words[0], &value, &known);
    /* A missing layout says nothing against this reading. */
    if (error && tpk_error_code(error) == TPK_NO_LAYOUT)
        return error_keep_fatal(error);
    if (error && reading->tolerant && tpk_error_code(error) == TPK_CORRUPT &&
        strstr(tpk_error_message(error), "freed") && !strstr(tpk_error_message(error), "but a")) {
        ret->text = arena_printf(decoder->arena, "<%s>", tpk_error_message(error));
        return error_keep_fatal(error);
    }
    TRY(error);
    if (known)
        *ret = value;
    return known || mark == '*' ? NULL
                                : target_read_constant(decoder->target, words[0], &(char){0}, 1);
}

static tpk_error *try_reading(struct reading *reading, const struct signature *signature)
{
    /* A return slot points to memory. `this` need not: an empty object may be anywhere. */
    if (reading->hidden == MAX_HIDDEN)
        TRY(target_read(reading->decoder->target, reading->call->registers[0], &(char){0}, 1));
    for (size_t i = 0; i < signature->count; i++)
        TRY(read_argument(reading, signature->parameters[i], &reading->arguments[i].place,
                          &reading->arguments[i].value));
    return NULL;
}

/* What the name itself says of the hidden arguments. */
static void bound_hidden(const struct signature *signature, int *least, int *most)
{
    const char *name = signature->name, *own = unqualified(name);
    size_t scope = (size_t)(own - name);
    bool in_namespace = scope == 0 || starts_with(name, "at::_ops::");
    static const char *const namespaces[] = {
        "at::", "at::native::", "at::cpu::", "at::meta::", "at::redispatch::", "torch::"};
    for (size_t i = 0; i < COUNT(namespaces); i++)
        in_namespace |= scope == strlen(namespaces[i]) && starts_with(name, namespaces[i]);
    bool kernel = strstr(name, "::structured_") && is_one_of(own, "impl|meta");
    *least = signature->is_const || kernel;
    *most = kernel || (in_namespace && !signature->is_const && !strstr(own, "::")) ? 1 : MAX_HIDDEN;
}

static tpk_error *add_reading(const struct reading *reading, const struct signature *signature,
                              enum tpk_style style, const struct tpk_print_options *options,
                              struct text *out)
{
    bool json = style == TPK_STYLE_JSON;
    if (json)
        text_printf(out, "{\"hidden\": %d, \"arguments\": [", reading->hidden);
    for (size_t i = 0; i < signature->count; i++) {
        AUTO_TEXT value = {0};
        TRY(show_object(&reading->arguments[i].value, style, options, &value, NULL));
        TRY(text_check(&value));
        if (json) {
            text_printf(out, "%s{\"place\": \"%s\", \"type\": ", i ? ", " : "",
                        reading->arguments[i].place);
            text_add_quoted(out, signature->parameters[i]);
            text_printf(out, ", \"value\": %s}", text_string(&value));
        } else {
            text_printf(out, "\n  arg%zu (%s): ", i, reading->arguments[i].place);
            text_add_indented(out, text_string(&value), 2);
        }
    }
    text_add(out, json ? "]}" : "");
    return NULL;
}

tpk_error *torch_show_arguments(struct decoder *decoder, const struct tpk_call *call,
                                enum tpk_style style, const struct tpk_print_options *options,
                                struct text *out)
{
    static const char *const assumptions[] = {"there is no return slot and no `this`",
                                              "rdi is a return slot or `this`",
                                              "rdi is a return slot and rsi is `this`"};
    struct signature signature = {0};
    uint64_t pushed = 0;
    int least, most, count = 0;
    TRY(signature_parse(call->signature, decoder->arena, &signature));
    TRY(prologue_depth(decoder->target, call->entry, call->pc, &pushed));
    TRY(torch_need(decoder->build, PART_CORE));
    bound_hidden(&signature, &least, &most);
    struct reading *readings = ARENA_NEW(decoder->arena, struct reading, MAX_HIDDEN + 1);
    if (!readings)
        return error_no_memory();
    for (int hidden = least; hidden <= most && signature.count; hidden++) {
        readings[count] =
            (struct reading){decoder, call, hidden, hidden, .next_slot = call->sp + pushed + WORD};
        /* An earlier reading may fit only by a leftover in the return slot. */
        readings[count].tolerant = count > 0;
        tpk_error *error = try_reading(&readings[count], &signature);
        count += !error;
        TRY(error_keep_fatal(error));
    }
    if (count == 0)
        return error_new(TPK_INVALID, signature.count
                                          ? "the registers do not hold what its parameters call for"
                                          : "it has no parameters");

    bool json = style == TPK_STYLE_JSON;
    text_add(out, json        ? "["
                  : count > 1 ? "Undecided: the name does not show a return slot or `this`, and "
                                "more than one reading fits."
                              : "");
    for (int i = 0; i < count; i++) {
        if (json)
            text_add(out, i ? ", " : "");
        else
            text_printf(out, count > 1 ? "\nIf %s:" : "The one reading that fits: %s.",
                        assumptions[readings[i].hidden]);
        TRY(add_reading(&readings[i], &signature, style, options, out));
    }
    text_add(out, json ? "]" : "");
    return NULL;
}
