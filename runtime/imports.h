// Visits the references that the loaded modules have to each other's functions, and rebinds them.
#pragma once

#include "loader.h"

typedef struct {
  const Module *module;
  const char *name;
  const ElfW(Rela) *relocation;
} Import;

typedef struct {
  // Returns false to stop.
  bool (*visit)(const Import *import);
} ImportVisitor;

static int visit_module(struct dl_phdr_info *info, size_t size, void *visitor) {
  (void)size;
  Module module = read_module(info);
  for (size_t table = 0; table < 2; table++) {
    for (size_t index = 0; module.relocations[table] && index < module.relocation_bytes[table] / sizeof(ElfW(Rela)); index++) {
      const ElfW(Rela) *relocation = &module.relocations[table][index];
      size_t kind = ELF64_R_TYPE(relocation->r_info);
      const ElfW(Sym) *symbol = &module.symbols[ELF64_R_SYM(relocation->r_info)];
      bool takes_address = kind == R_X86_64_JUMP_SLOT || kind == R_X86_64_GLOB_DAT || kind == R_X86_64_64;
      if (!takes_address || symbol->st_shndx != SHN_UNDEF) continue;
      if (!((ImportVisitor *)visitor)->visit(&(Import){&module, module.strings + symbol->st_name, relocation})) return 1;
    }
  }
  return 0;
}

// False if the visitor has stopped.
static bool for_each_import(bool (*visit)(const Import *import)) { return dl_iterate_phdr(visit_module, &(ImportVisitor){visit}) == 0; }

static bool rebind(const Import *import, Function *replacement) {
  uintptr_t *slot = (uintptr_t *)(import->module->base + import->relocation->r_offset);
  if (!unprotect(import->module, (uintptr_t)slot, sizeof *slot)) return false;
  *slot = (uintptr_t)replacement + import->relocation->r_addend;
  protect_again(import->module, (uintptr_t)slot, sizeof *slot);
  return true;
}
