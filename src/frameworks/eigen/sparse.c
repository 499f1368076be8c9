/* A line is a column, or a row if the matrix is row-major. Each line's entries follow each other.
 * In a compressed matrix so do the lines, which is CSC or CSR. An uncompressed one, as insert()
 * leaves it, has gaps between them and a count for each; it is shown from a copy without gaps. */
#include "frameworks/eigen/sparse.h"

#include <stdlib.h>
#include <string.h>

#include "frameworks/eigen/types.h"
#include "target/type_name.h"
#include "tensor/sparse.h"

enum {
    /* Of SparseMatrix<Scalar, Options, StorageIndex>. */
    OPTIONS_ARGUMENT = 1,
    INDEX_ARGUMENT = 2,
    INDICES_CHECKED = 4096, /* by a print; code that uses the indices checks them all */
    MAX_LINES = 1 << 25,
    MAX_COPIED = 1 << 22,   /* entries and gaps of an uncompressed matrix */
    MAX_EXPANDED = 1 << 12, /* a matrix with no more elements is also shown with its zeros */
};

/* The members of a sparse matrix. */
struct storage {
    const struct dtype *scalar, *index;
    int64_t lines, line_length;
    int64_t capacity;                         /* of `indices` and `values` */
    uint64_t starts, counts, indices, values; /* `counts` is null if it is compressed */
};

static tpk_error *read_storage(const struct reader *reader, struct lent value, struct storage *ret)
{
    bool is_owner = eigen_form_of(value.name, reader->arena) == EIGEN_SPARSE;
    TRY(reader_signed(reader, value, "m_outerSize", &ret->lines));
    TRY(reader_signed(reader, value, "m_innerSize", &ret->line_length));
    TRY(reader_unsigned(reader, value, "m_outerIndex", &ret->starts));
    TRY(reader_unsigned(reader, value, "m_innerNonZeros", &ret->counts));
    TRY(reader_unsigned(reader, value, is_owner ? "m_data.m_indices" : "m_innerIndices",
                        &ret->indices));
    TRY(reader_unsigned(reader, value, is_owner ? "m_data.m_values" : "m_values", &ret->values));
    ret->capacity = INT64_MAX;
    return is_owner ? reader_signed(reader, value, "m_data.m_allocatedSize", &ret->capacity) : NULL;
}

/* Makes a vector in the debuggee's memory or, for SPACE_OWN, in ours. */
static tpk_error *make_vector(const tpk_tensor *matrix, const struct dtype *dtype, int space,
                              uint64_t data, int64_t length, tpk_tensor **ret)
{
    static const struct family family = {.name = "array"};
    int64_t *shape = ARENA_NEW(matrix->arena, int64_t, 1);
    TRY(arena_check(matrix->arena));
    *shape = length;
    tpk_tensor like = {.arena = matrix->arena,
                       .target = matrix->target,
                       .family = &family,
                       .dtype = dtype,
                       .space = space,
                       .data = data};
    return tensor_over_memory(&like, &(struct strided){.rank = 1, .shape = shape}, ret);
}

/* Copies an array out of the debuggee. The caller frees *ret, even after a failure. */
static tpk_error *copy_array(tpk_tensor *matrix, const struct dtype *dtype, uint64_t data,
                             int64_t length, char **ret)
{
    tpk_tensor *vector = NULL;
    TRY(make_vector(matrix, dtype, TPK_SPACE_HOST, data, length, &vector));
    if (vector->values_from)
        matrix->values_from = vector->values_from;
    return sparse_copy_part(vector, ret);
}

/* The lines of a matrix, copied from the debuggee. */
struct lines {
    char *starts, *counts;
    int64_t stored; /* entries in all of them */
    int64_t end;    /* the place after the last entry */
};

static void lines_free(struct lines *lines)
{
    free(lines->starts);
    free(lines->counts);
}

/* The places of a line's entries. The count is negative if the line ends before it starts. */
static struct range line_at(const struct storage *storage, const struct lines *lines, int64_t line)
{
    struct range range = {sparse_index_at(storage->index, lines->starts, line), 0, 1};
    if (lines->counts)
        range.count = sparse_index_at(storage->index, lines->counts, line);
    else if (__builtin_sub_overflow(sparse_index_at(storage->index, lines->starts, line + 1),
                                    range.first, &range.count))
        range.count = -1;
    return range;
}

/* Checks that the lines are in order, and within the arrays of entries. */
static tpk_error *read_lines(tpk_tensor *matrix, const struct storage *storage, struct lines *ret)
{
    if (storage->lines > MAX_LINES)
        return error_new(TPK_INVALID, "its outer size is over %d", MAX_LINES);
    TRY(copy_array(matrix, storage->index, storage->starts, storage->lines + 1, &ret->starts));
    if (storage->counts)
        TRY(copy_array(matrix, storage->index, storage->counts, storage->lines, &ret->counts));
    for (int64_t line = 0; line < storage->lines; line++) {
        struct range range = line_at(storage, ret, line);
        if (range.count == 0)
            continue;
        if (range.count < 0 || range.first < ret->end || range.first > storage->capacity ||
            range.count > storage->capacity - range.first)
            return error_new(TPK_CORRUPT, "its outer indices are out of order or out of range: "
                                          "not constructed, or not finalized yet");
        ret->stored += range.count;
        ret->end = range.first + range.count;
    }
    return NULL;
}

/* Makes a vector of the indices or values in the lines, without the gaps between them. */
static tpk_error *pack_entries(tpk_tensor *matrix, const struct storage *storage,
                               const struct lines *lines, const struct dtype *dtype, uint64_t data,
                               tpk_tensor **ret)
{
    AUTO_FREE char *spread = NULL;
    TRY(copy_array(matrix, dtype, data, lines->end, &spread));
    char *packed = arena_array(matrix->arena, (size_t)lines->stored + 1, dtype->size);
    TRY(arena_check(matrix->arena));
    char *next = packed;
    for (int64_t line = 0; line < storage->lines; line++) {
        struct range range = line_at(storage, lines, line);
        if (range.count)
            next = mempcpy(next, spread + range.first * dtype->size,
                           (size_t)range.count * dtype->size);
    }
    return make_vector(matrix, dtype, SPACE_OWN, (uintptr_t)packed, lines->stored, ret);
}

/* Makes the starts that go with pack_entries. */
static tpk_error *pack_starts(const tpk_tensor *matrix, const struct storage *storage,
                              const struct lines *lines, tpk_tensor **ret)
{
    size_t size = storage->index->size;
    char *starts = arena_array(matrix->arena, (size_t)storage->lines + 1, size);
    TRY(arena_check(matrix->arena));
    int64_t start = 0;
    for (int64_t line = 0; line < storage->lines; line++) {
        start += line_at(storage, lines, line).count;
        memcpy(starts + (size_t)(line + 1) * size, &start, size);
    }
    return make_vector(matrix, storage->index, SPACE_OWN, (uintptr_t)starts, storage->lines + 1,
                       ret);
}

static tpk_error *find_parts(tpk_tensor *matrix, const struct storage *storage,
                             struct sparsity *sparsity)
{
    CLEANUP(lines_free) struct lines lines = {0};
    tpk_tensor *starts = NULL, *indices = NULL, *values = NULL;
    TRY(read_lines(matrix, storage, &lines));
    /* A Ref of some of the lines has a gap before its first. */
    if (!storage->counts && sparse_index_at(storage->index, lines.starts, 0) == 0) {
        TRY(make_vector(matrix, storage->index, TPK_SPACE_HOST, storage->starts, storage->lines + 1,
                        &starts));
        TRY(make_vector(matrix, storage->index, TPK_SPACE_HOST, storage->indices, lines.stored,
                        &indices));
        TRY(make_vector(matrix, storage->scalar, TPK_SPACE_HOST, storage->values, lines.stored,
                        &values));
    } else if (lines.end > MAX_COPIED) {
        return error_new(TPK_INVALID, "it is not compressed, and spans over %d entries",
                         MAX_COPIED);
    } else {
        TRY(pack_starts(matrix, storage, &lines, &starts));
        TRY(pack_entries(matrix, storage, &lines, storage->index, storage->indices, &indices));
        TRY(pack_entries(matrix, storage, &lines, storage->scalar, storage->values, &values));
    }
    sparsity->starts = starts;
    sparsity->indices = indices;
    sparsity->values = values;
    return NULL;
}

static tpk_error *add_entries(tpk_tensor *matrix, const struct storage *storage, bool by_column)
{
    struct sparsity *sparsity = ARENA_NEW(matrix->arena, struct sparsity, 1);
    TRY(arena_check(matrix->arena));
    sparsity->by_column = by_column;
    sparsity->can_expand = true;
    TRY(find_parts(matrix, storage, sparsity));
    TRY(tensor_set_sparsity(matrix, sparsity));
    matrix->is_composite = true;
    tensor_lacks_values(matrix, "its values are in its parts");
    tensor_add_integer(matrix, IN_SUMMARY, "nnz", sparsity->stored);
    tensor_add_bool(matrix, storage->counts ? IN_SUMMARY : IN_TREE, "compressed", !storage->counts);
    tensor_add_part(matrix, by_column ? "ccol_indices" : "crow_indices", sparsity->starts);
    tensor_add_part(matrix, by_column ? "row_indices" : "col_indices", sparsity->indices);
    tensor_add_part(matrix, "values", sparsity->values);
    const char *problem = NULL;
    TRY(arena_keep_cause(matrix->arena,
                         matrix->numel <= MAX_EXPANDED
                             ? sparse_expand(matrix)
                             : sparse_check_indices(matrix, INDICES_CHECKED),
                         &problem));
    if (problem)
        tensor_add_text(matrix, IN_SUMMARY, "invalid",
                        arena_printf(matrix->arena, "<%s>", problem));
    return NULL;
}

tpk_error *eigen_read_sparse(const struct reader *reader, struct lent value, struct object *ret)
{
    struct arena *arena = reader->arena;
    const char *plain = eigen_plain_type(value.name, arena), *cause = NULL;
    tpk_tensor *matrix = ARENA_NEW(arena, tpk_tensor, 1);
    int64_t options, *shape = ARENA_NEW(arena, int64_t, 2);
    TRY(arena_check(arena));
    *matrix = eigen_like(value.name, arena);
    matrix->arena = arena;
    matrix->target = reader->target;
    struct storage storage = {
        .scalar = matrix->dtype,
        .index = dtype_of_c_type(template_argument(plain, INDEX_ARGUMENT, arena), arena)};
    if (!storage.index || storage.index->kind != DTYPE_SIGNED)
        return error_new(TPK_NO_LAYOUT, "its indices are not signed integers");
    TRY(eigen_number_in(plain, OPTIONS_ARGUMENT, arena, &options));
    TRY(read_storage(reader, value, &storage));
    bool by_column = !(options & ROW_MAJOR);
    shape[by_column] = storage.lines;
    shape[!by_column] = storage.line_length;
    TRY(tensor_set_shape(matrix, 2, shape));
    TRY(arena_keep_cause(arena, add_entries(matrix, &storage, by_column), &cause));
    if (cause)
        tensor_lacks_values(matrix, cause);
    *ret = tensor_object(matrix);
    return arena_check(arena);
}
