/* Debug info that defines at::Tensor as the one pointer it is; tensorpeek_gdb/stand_in.py says why.
 * It is written out because the build has no C++ compiler. */

#define ABBREVIATION(code, tag, has_children, ...) .byte code, tag, has_children, __VA_ARGS__, 0, 0
#define NAME 0x03, 0x08        /* DW_AT_name, DW_FORM_string */
#define SIZE 0x0b, 0x0b        /* DW_AT_byte_size, DW_FORM_data1 */
#define TYPE 0x49, 0x13        /* DW_AT_type, DW_FORM_ref4 */
#define LOCATION 0x38, 0x0b    /* DW_AT_data_member_location, DW_FORM_data1 */
#define LANGUAGE 0x13, 0x0b    /* DW_AT_language, DW_FORM_data1 */
#define DECLARATION 0x3c, 0x19 /* DW_AT_declaration, DW_FORM_flag_present */

    .section .debug_abbrev
    ABBREVIATION(1, 0x11, 1, NAME, LANGUAGE)
    ABBREVIATION(2, 0x39, 1, NAME)
    ABBREVIATION(3, 0x13, 1, NAME, SIZE)
    ABBREVIATION(4, 0x13, 0, NAME, DECLARATION)
    ABBREVIATION(5, 0x0f, 0, TYPE, SIZE)
    ABBREVIATION(6, 0x0d, 0, NAME, TYPE, LOCATION)
    ABBREVIATION(7, 0x1c, 0, TYPE, LOCATION)
    .byte 0

#define CXX_UNIT(name) .byte 1; .asciz name; .byte 4
#define NAMESPACE(name) .byte 2; .asciz name
#define STRUCT(name) .byte 3; .asciz name; .byte 8
#define DECLARED(name) .byte 4; .asciz name
#define POINTER(type) .byte 5; .long type - .Lunit; .byte 8
#define MEMBER(name, type) .byte 6; .asciz name; .long type - .Lunit; .byte 0
#define BASE(type) .byte 7; .long type - .Lunit; .byte 0
#define END .byte 0

    .section .debug_info
.Lunit:
    .long .Lend - .Lunit - 4
    .short 4 /* the version */
    .long 0  /* where the abbreviations start */
    .byte 8  /* the size of an address */
    CXX_UNIT("tensorpeek-handles")
        NAMESPACE("c10")
.Limpl:     DECLARED("TensorImpl")
.Lholder:   STRUCT("intrusive_ptr_to_impl"); MEMBER("target_", .Lpointer); END
        END
.Lpointer:  POINTER(.Limpl)
        NAMESPACE("at")
.Lbase:     STRUCT("TensorBase"); MEMBER("impl_", .Lholder); END
            STRUCT("Tensor"); BASE(.Lbase); END
        END
    END
.Lend:
