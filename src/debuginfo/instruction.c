#include "debuginfo/instruction.h"

#include <Zydis/Zydis.h>

/* Gives the number of the whole register that a name such as `r8d` or `ymm1` is part of. */
static int8_t number_of(ZydisRegister name)
{
    static const int8_t integers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                      R8,  R9,  R10, R11, R12, R13, R14, R15};
    if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
        name = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15)
        return integers[name - ZYDIS_REGISTER_RAX];
    if (name >= ZYDIS_REGISTER_ZMM0 && name <= ZYDIS_REGISTER_ZMM15)
        return (int8_t)(XMM0 + (name - ZYDIS_REGISTER_ZMM0));
    return NO_REGISTER;
}

static uint32_t bit_of(int8_t number)
{
    return number == NO_REGISTER ? 0 : REGISTER_BIT(number);
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded, bool has_target)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_SYSCALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return has_target ? FLOW_JUMP : FLOW_COMPUTED_JUMP;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_UD2 ? FLOW_STOP : FLOW_NEXT;
    }
}

static void add_memory(const ZydisDecodedOperand *operand, struct instruction *ret)
{
    struct memory_operand memory = {
        .is_read = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0,
        .is_written = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0,
        .is_taken = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN,
        .base = number_of(operand->mem.base),
        .index = number_of(operand->mem.index),
        .size = operand->size / 8,
        .displacement = (int32_t)operand->mem.disp.value,
    };
    if (operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN) {
        ret->memory = memory;
    } else if (memory.base != RSP && memory.base != RBP) { /* Not the stack of a push or `leave`. */
        ret->reads |= bit_of(memory.base) | bit_of(memory.index);
        ret->writes_other_memory |= memory.is_written;
    }
}

static void add_register(const ZydisDecodedOperand *operand, struct instruction *ret)
{
    int8_t number = number_of(operand->reg.value);
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        ret->writes |= bit_of(number);
    bool is_stack =
        operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && (number == RSP || number == RBP);
    /* After a conditional write the old value may still be there. */
    if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE) &&
        !is_stack && !ret->only_compares)
        ret->reads |= bit_of(number);
}

/* Whether the low bytes of the second operand become those of the first. */
static bool is_move(ZydisMnemonic mnemonic)
{
    static const ZydisMnemonic moves[] = {
        ZYDIS_MNEMONIC_MOV,     ZYDIS_MNEMONIC_MOVZX,  ZYDIS_MNEMONIC_MOVSX,
        ZYDIS_MNEMONIC_MOVSXD,  ZYDIS_MNEMONIC_MOVQ,   ZYDIS_MNEMONIC_VMOVQ,
        ZYDIS_MNEMONIC_MOVSD,   ZYDIS_MNEMONIC_VMOVSD, ZYDIS_MNEMONIC_MOVAPD,
        ZYDIS_MNEMONIC_VMOVAPD, ZYDIS_MNEMONIC_MOVAPS, ZYDIS_MNEMONIC_VMOVAPS,
        ZYDIS_MNEMONIC_MOVUPS,  ZYDIS_MNEMONIC_MOVDQA, ZYDIS_MNEMONIC_MOVDQU};
    for (size_t i = 0; i < COUNT(moves); i++)
        if (moves[i] == mnemonic)
            return true;
    return false;
}

static int8_t side_of_copy(const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return IN_MEMORY;
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH))
        return NO_REGISTER;
    return number_of(operand->reg.value);
}

static void add_copy(const ZydisDecodedOperand operands[2], struct instruction *ret)
{
    ret->copy_to = side_of_copy(&operands[0]);
    ret->copy_from = side_of_copy(&operands[1]);
    unsigned bits = operands[0].size < operands[1].size ? operands[0].size : operands[1].size;
    if (ret->copy_to != NO_REGISTER && ret->copy_from != NO_REGISTER)
        ret->copy_size = (uint8_t)(bits / 8);
}

/* Zydis does not list all that these read and write. */
static bool has_unlisted_effects(const ZydisDecodedInstruction *decoded)
{
    return decoded->meta.category == ZYDIS_CATEGORY_XSAVE ||
           decoded->meta.category == ZYDIS_CATEGORY_XSAVEOPT ||
           decoded->mnemonic == ZYDIS_MNEMONIC_FXRSTOR ||
           decoded->mnemonic == ZYDIS_MNEMONIC_FXRSTOR64 ||
           decoded->mnemonic == ZYDIS_MNEMONIC_VZEROALL ||
           decoded->mnemonic == ZYDIS_MNEMONIC_INT || decoded->mnemonic == ZYDIS_MNEMONIC_ENTER;
}

static void add_role(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                     struct instruction *ret)
{
    ZydisMnemonic mnemonic = decoded->mnemonic;
    bool moves_stack = ret->writes & REGISTER_BIT(RSP);
    bool reserves = mnemonic == ZYDIS_MNEMONIC_SUB && moves_stack &&
                    operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                    operands[1].imm.value.s >= 0;
    ret->is_push = mnemonic == ZYDIS_MNEMONIC_PUSH;
    ret->builds_frame = reserves || ret->is_push || mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
                        (ret->copy_size && ret->copy_from == RSP && ret->copy_to == RBP);
    ret->may_free_stack = moves_stack && !ret->builds_frame && ret->flow != FLOW_CALL;
    if (mnemonic == ZYDIS_MNEMONIC_XOR && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[0].reg.value == operands[1].reg.value)
        ret->reads = 0; /* It only clears the register. */
}

bool decode_instruction(struct section_bytes code, struct instruction *ret)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&decoder, &context, code.bytes, code.size, &decoded)) ||
        ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands,
                                               decoded.operand_count)) ||
        has_unlisted_effects(&decoded))
        return false;
    *ret = (struct instruction){
        .address = code.address,
        .length = decoded.length,
        .memory = {.base = NO_REGISTER, .index = NO_REGISTER},
        .only_compares =
            decoded.mnemonic == ZYDIS_MNEMONIC_CMP || decoded.mnemonic == ZYDIS_MNEMONIC_TEST,
        .is_padding =
            decoded.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.mnemonic == ZYDIS_MNEMONIC_INT3,
    };
    if (ret->is_padding)
        return true;
    for (size_t i = 0; i < decoded.operand_count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            add_register(&operands[i], ret);
        else if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_memory(&operands[i], ret);
    }
    ZyanU64 target = 0;
    if (decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && decoded.operand_count_visible &&
        decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        ZydisCalcAbsoluteAddress(&decoded, &operands[0], code.address, &target);
    ret->target = target;
    ret->flow = flow_of(&decoded, target != 0);
    if (is_move(decoded.mnemonic) && decoded.operand_count_visible == 2)
        add_copy(operands, ret);
    add_role(&decoded, operands, ret);
    return true;
}
