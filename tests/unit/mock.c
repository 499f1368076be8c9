#include "mock.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "commands/command.h"

struct mock mock;

static void serve(struct mock_callback *callback, uint64_t address, void *buffer, size_t length,
                  enum tpk_origin *origin, enum tpk_answer *answer)
{
    callback->calls++;
    callback->bytes += length;
    bool is_mapped = length <= MOCK_SIZE && address - MOCK_BASE <= MOCK_SIZE - length,
         meets_hole = address < mock.hole.end && address + length > mock.hole.start;
    *origin = callback->origin;
    *answer = is_mapped && !meets_hole ? callback->answer : TPK_NO;
    if (*answer == TPK_YES)
        memcpy(buffer, mock.memory + (address - MOCK_BASE), length);
}

static void read_memory(void *context, int space, uint64_t address, void *buffer, size_t length,
                        enum tpk_origin *origin, enum tpk_answer *answer)
{
    (void)context;
    serve(&mock.read, space == TPK_SPACE_HOST ? address : UNMAPPED, buffer, length, origin, answer);
}

void mock_bulk_read(void *context, uint64_t address, void *buffer, size_t length,
                    enum tpk_origin *origin, enum tpk_answer *answer)
{
    (void)context;
    serve(&mock.bulk_read, address, buffer, length, origin, answer);
}

static void give_module(void *context, size_t index, struct tpk_module *module,
                        enum tpk_answer *answer)
{
    (void)context;
    if (index < mock.module_count)
        *module = mock.modules[index];
    *answer = index < mock.module_count ? TPK_YES : TPK_NO;
}

static void give_mapping(void *context, uint64_t address, struct tpk_mapping *mapping,
                         enum tpk_answer *answer)
{
    (void)context;
    *mapping = (struct tpk_mapping){MOCK_BASE, MOCK_BASE + MOCK_SIZE, .readable = true};
    *answer = address < mapping->end ? TPK_YES : TPK_NO;
}

static void give_symbol(void *context, const char *name, size_t index, struct tpk_symbol *symbol,
                        enum tpk_answer *answer)
{
    (void)context;
    mock.symbol.calls++;
    *answer = mock.symbol.answer == TPK_ABORT ? TPK_ABORT : TPK_NO;
    for (size_t i = 0, seen = 0; i < mock.symbol_count; i++) {
        if (strcmp(mock.symbols[i].name, name) == 0 && seen++ == index) {
            *symbol = (struct tpk_symbol){mock.symbols[i].address, sizeof(uint64_t)};
            *answer = mock.symbol.answer;
        }
    }
}

static void poll(void *context, uint64_t done, uint64_t total, enum tpk_answer *answer)
{
    (void)context, (void)done, (void)total;
    mock.poll.calls++;
    *answer = mock.poll.answer;
}

void mock_start(void)
{
    mock = (struct mock){
        .callbacks = {sizeof(mock.callbacks), read_memory, give_module, give_mapping, give_symbol,
                      .poll = poll},
        .read = {.answer = TPK_YES, .origin = TPK_FROM_PROCESS},
        .bulk_read = {.answer = TPK_YES, .origin = TPK_FROM_PROCESS},
        .symbol.answer = TPK_YES,
        .poll.answer = TPK_YES,
        .memory = calloc(1, MOCK_SIZE),
        .used = PAGE,
    };
    ck_assert_ptr_nonnull(mock.memory);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void mock_end(void)
{
    request_end(&mock.request);
    tpk_session_destroy(mock.session);
    if (mock.folder)
        nftw(mock.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    arena_free(&mock.arena);
    free(mock.memory);
}

void mock_open(void)
{
    ASSERT_OK(tpk_session_create(&mock.callbacks, &mock, &mock.session));
    ASSERT_OK(tpk_session_set_path(mock.session, TPK_PATH_LAYOUTS, "layouts"));
    request_begin(&mock.request, mock.session);
}

uint64_t mock_allocate(size_t size)
{
    uint64_t address = MOCK_BASE + mock.used;
    mock.used += (size + 15) / 16 * 16;
    if (mock.used > MOCK_SIZE - PAGE)
        ck_abort_msg("the mock debuggee is out of memory");
    return address;
}

unsigned char *mock_at(uint64_t address)
{
    return mock.memory + (address - MOCK_BASE);
}

uint64_t mock_copy(const void *bytes, size_t size)
{
    uint64_t address = mock_allocate(size);
    memcpy(mock_at(address), bytes, size);
    return address;
}

uint64_t mock_string(const char *string)
{
    return mock_copy(string, strlen(string) + 1);
}

void mock_set_word(uint64_t address, uint64_t word)
{
    memcpy(mock_at(address), &word, sizeof(word));
}

void mock_set_member(const struct layout *layout, size_t member, uint64_t object, uint64_t value)
{
    const struct field *field = &layout->fields[member];
    for (uint64_t bit = 0; field->path && bit < field->bit_size; bit++) {
        unsigned char *byte = mock_at(object + (field->bit_offset + bit) / 8);
        unsigned mask = 1U << (field->bit_offset + bit) % 8;
        *byte = (unsigned char)(value >> bit & 1 ? *byte | mask : *byte & ~mask);
    }
}

void mock_add_module(const char *path, uint64_t text_address)
{
    ck_assert_uint_lt(mock.module_count, MOCK_MAX_NAMES);
    mock.modules[mock.module_count++] = (struct tpk_module){path, NULL, text_address};
}

void mock_add_symbol(const char *name, uint64_t address)
{
    ck_assert_uint_lt(mock.symbol_count, MOCK_MAX_NAMES);
    mock.symbols[mock.symbol_count].name = name;
    mock.symbols[mock.symbol_count++].address = address;
}

const char *mock_folder(void)
{
    char path[] = "/tmp/tensorpeek-unit-XXXXXX";
    if (!mock.folder) {
        ck_assert_ptr_nonnull(mkdtemp(path));
        mock.folder = arena_copy(&mock.arena, path);
    }
    return mock.folder;
}

const char *mock_file(const char *name, const void *bytes, size_t size)
{
    const char *path = arena_printf(&mock.arena, "%s/%s", mock_folder(), name);
    ASSERT_OK(make_directories(path_directory(&mock.arena, path)));
    ASSERT_OK(file_write(path, bytes, size));
    return path;
}

tpk_error *mock_command(const char *line, const char **ret)
{
    struct pieces words = split_words(&mock.arena, arena_printf(&mock.arena, "%s --pid 1", line));
    struct tpk_settings settings = {.print = TPK_PRINT_DEFAULTS, .threads = 1, .width = 80};
    struct tpk_outcome outcome = {0};
    tpk_invocation *invocation = NULL;
    TRY(invocation_from_words(command_named(words.items[0], false),
                              (struct pieces){words.items + 1, words.count - 1}, &invocation));
    tpk_error *error = tpk_private_run(mock.session, invocation, &settings, &outcome);
    tpk_private_free_invocation(invocation);
    if (!error)
        *ret = arena_copy(&mock.arena, outcome.text);
    tpk_text_free(outcome.text);
    return error;
}
