// Reads from `.eh_frame` how to get from one frame to its caller's.
//
// Compilers describe nearly every frame on x86-64 in one way: the caller's stack pointer, or CFA, is at an offset from %rsp or %rbp,
// the return address is just below it, and %rbp may be saved further down. Any other rule ends the walk.
#pragma once

#include "../system.h"

typedef enum { UNKNOWN_FRAME, FROM_RSP, FROM_RBP, OUTERMOST_FRAME } FrameKind;

typedef struct {
  FrameKind kind;
  int64_t cfa_offset;
  // From the CFA, and 0 if %rbp is unchanged.
  int64_t rbp_offset;
} Rule;

enum { DWARF_RBP = 6, DWARF_RSP = 7, DWARF_RETURN_ADDRESS = 16, DATA_ALIGNMENT = -8, MOST_REMEMBERED = 8 };
// DW_EH_PE_udata4, and DW_EH_PE_datarel with DW_EH_PE_sdata4.
enum { FOUR_BYTES = 0x03, FOUR_BYTES_FROM_TABLE = 0x3b };

typedef const uint8_t *Bytes;

static int64_t read_signed(Bytes *at, size_t size) {
  uint64_t value = 0;
  for (size_t index = 0; index < size; index++) value |= (uint64_t)*(*at)++ << (8 * index);
  return (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

static int64_t read_leb128(Bytes *at, bool is_signed) {
  uint64_t value = 0;
  unsigned shift = 0;
  for (uint8_t byte = 0x80; byte & 0x80; shift += 7) {
    byte = *(*at)++;
    value |= (uint64_t)(byte & 0x7f) << shift % 64;
  }
  return is_signed && shift < 64 ? (int64_t)(value << (64 - shift)) >> (64 - shift) : (int64_t)value;
}

// 0 for one that has no fixed size.
static size_t size_of_pointer(uint8_t encoding) {
  const uint8_t sizes[8] = {8, 0, 2, 4, 8};
  return sizes[encoding & 7];
}

// `.eh_frame_hdr` lists the start of each function with its FDE, sorted.
static Bytes find_fde(Bytes table, uintptr_t address, uintptr_t *function) {
  if (table[0] != 1 || size_of_pointer(table[1]) != 4 || table[2] != FOUR_BYTES || table[3] != FOUR_BYTES_FROM_TABLE) return NULL;
  const int32_t *count = (const int32_t *)(table + 8);
  const int32_t *pairs = count + 1;
  size_t low = 0;
  for (size_t high = *count; low < high;) {
    size_t middle = (low + high) / 2;
    if ((uintptr_t)(table + pairs[2 * middle]) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return NULL;
  *function = (uintptr_t)(table + pairs[2 * low - 2]);
  return table + pairs[2 * low - 1];
}

typedef struct {
  Rule rule, remembered[MOST_REMEMBERED];
  size_t remembered_count;
  uintptr_t location;
  bool is_outermost;
} Interpreter;

static FrameKind kind_for(int64_t cfa_register) {
  if (cfa_register == DWARF_RSP) return FROM_RSP;
  return cfa_register == DWARF_RBP ? FROM_RBP : UNKNOWN_FRAME;
}

// False for an instruction that we do not know. The numbers are DWARF's DW_CFA_*.
static bool interpret_one(Interpreter *state, Bytes *at) {
  Rule *rule = &state->rule;
  uint8_t opcode = *(*at)++;
  int64_t operand = opcode & 0x3f;
  if (opcode > 0x3f) opcode &= 0xc0;
  bool names_register = (opcode >= 0x05 && opcode <= 0x09) || opcode == 0x10 || opcode == 0x11 || opcode == 0x16;
  if (names_register) operand = read_leb128(at, false);
  int64_t ignored = 0;
  int64_t *saved_at = operand == DWARF_RBP ? &rule->rbp_offset : &ignored;

  switch (opcode) {
    case 0x00:  // nop
      break;
    case 0x40:  // advance_loc
      state->location += operand;
      break;
    case 0x02:  // advance_loc1, 2 and 4
    case 0x03:
    case 0x04: {
      size_t size = (size_t)1 << (opcode - 0x02);
      state->location += read_signed(at, size) & (((uint64_t)1 << (8 * size)) - 1);
      break;
    }
    case 0x80:  // offset, offset_extended and offset_extended_sf
    case 0x05:
    case 0x11:
      *saved_at = read_leb128(at, opcode == 0x11) * DATA_ALIGNMENT;
      break;
    case 0xc0:  // restore, restore_extended and same_value
    case 0x06:
    case 0x08:
      *saved_at = 0;
      break;
    case 0x07:  // undefined
      state->is_outermost |= operand == DWARF_RETURN_ADDRESS;
      break;
    case 0x09:  // register
    case 0x2e:  // GNU_args_size
      read_leb128(at, false);
      return opcode == 0x2e || (operand != DWARF_RBP && operand != DWARF_RETURN_ADDRESS);
    case 0x0a:  // remember_state
      if (state->remembered_count == MOST_REMEMBERED) return false;
      state->remembered[state->remembered_count++] = *rule;
      break;
    case 0x0b:  // restore_state
      if (state->remembered_count == 0) return false;
      *rule = state->remembered[--state->remembered_count];
      break;
    case 0x0c:  // def_cfa
      rule->kind = kind_for(read_leb128(at, false));
      rule->cfa_offset = read_leb128(at, false);
      break;
    case 0x0d:  // def_cfa_register
      rule->kind = kind_for(read_leb128(at, false));
      break;
    case 0x0e:  // def_cfa_offset
      rule->cfa_offset = read_leb128(at, false);
      break;
    default:
      return false;
  }
  return true;
}

static bool interpret(Interpreter *state, Bytes at, Bytes end, uintptr_t address) {
  while (at < end && state->location <= address) {
    if (!interpret_one(state, &at)) return false;
  }
  return true;
}

typedef struct {
  Bytes instructions, end;
  // Of the addresses in its FDEs.
  uint8_t encoding;
} Cie;

// Its instructions are NULL if it is not of the usual kind.
static Cie read_cie(Bytes at) {
  int64_t length = read_signed(&at, 4);
  Cie cie = {.end = at + length};
  // After its id and its version.
  const char *augmentation = (const char *)at + 5;
  at = (Bytes)augmentation + strlen(augmentation) + 1;
  if (length <= 0 || augmentation[0] != 'z' || read_leb128(&at, false) != 1 || read_leb128(&at, true) != DATA_ALIGNMENT) return cie;
  at++;
  int64_t data_size = read_leb128(&at, false);
  cie.instructions = at + data_size;
  for (const char *letter = augmentation + 1; *letter; letter++) {
    if (*letter == 'R') cie.encoding = *at;
    if (*letter == 'P') at += size_of_pointer(*at);
    at++;
  }
  return cie;
}

// `table` is the `.eh_frame_hdr` of the module that has the address.
static Rule rule_at(Bytes table, uintptr_t address) {
  const Rule unknown = {UNKNOWN_FRAME, 0, 0};
  Interpreter state = {.rule = unknown};
  Bytes at = find_fde(table, address, &state.location);
  if (!at) return unknown;
  int64_t length = read_signed(&at, 4);
  Bytes end = at + length;
  Bytes cie_pointer = at;
  Cie cie = read_cie(cie_pointer - read_signed(&at, 4));
  size_t pointer_size = size_of_pointer(cie.encoding);
  if (length <= 0 || !cie.instructions || pointer_size == 0) return unknown;

  at += pointer_size;
  if (address - state.location >= (uint64_t)read_signed(&at, pointer_size)) return unknown;
  int64_t data_size = read_leb128(&at, false);
  if (!interpret(&state, cie.instructions, cie.end, address) || !interpret(&state, at + data_size, end, address)) return unknown;
  return state.is_outermost ? (Rule){OUTERMOST_FRAME, 0, 0} : state.rule;
}
