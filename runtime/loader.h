// Finds functions in the shared libraries that the loader has mapped, and redirects later lookups of them.
//
// dlsym would not do. It may allocate, and an allocator that is called before the C library has the environment misses its
// options, such as MALLOC_CONF.
#pragma once

#include <link.h>

#include "system.h"

typedef void Function(void);

// As build.rs names it. Lookups pass over it, since its functions are stand-ins too.
#define PRELOAD_NAME "libcoldcall-sampler.so"

typedef struct {
  uintptr_t base;
  const ElfW(Phdr) *segments;
  size_t segment_count;
  // Its soname, or else the name of its file.
  const char *name;
  ElfW(Sym) *symbols;
  const char *strings;
  const uint32_t *gnu_hash, *hash;
  // Those of its data, and those of its PLT.
  const ElfW(Rela) *relocations[2];
  size_t relocation_bytes[2];
} Module;

static Module read_module(const struct dl_phdr_info *info) {
  const char *slash = strrchr(info->dlpi_name, '/');
  Module module = {.base = info->dlpi_addr, .segments = info->dlpi_phdr, .segment_count = info->dlpi_phnum};
  module.name = slash ? slash + 1 : info->dlpi_name;
  const ElfW(Dyn) *entry = NULL;
  for (size_t index = 0; index < module.segment_count; index++) {
    if (module.segments[index].p_type == PT_DYNAMIC) entry = (const ElfW(Dyn) *)(module.base + module.segments[index].p_vaddr);
  }
  const ElfW(Dyn) *soname = NULL;
  for (; entry && entry->d_tag != DT_NULL; entry++) {
    // glibc has added the base where the table is writable, and musl has not.
    uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < module.base ? module.base : 0);
    if (entry->d_tag == DT_SYMTAB) module.symbols = (ElfW(Sym) *)address;
    if (entry->d_tag == DT_STRTAB) module.strings = (const char *)address;
    if (entry->d_tag == DT_GNU_HASH) module.gnu_hash = (const uint32_t *)address;
    if (entry->d_tag == DT_HASH) module.hash = (const uint32_t *)address;
    if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL) module.relocations[entry->d_tag == DT_JMPREL] = (ElfW(Rela) *)address;
    if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ) module.relocation_bytes[entry->d_tag == DT_PLTRELSZ] = entry->d_un.d_val;
    if (entry->d_tag == DT_SONAME) soname = entry;
  }
  if (soname) module.name = module.strings + soname->d_un.d_val;
  return module;
}

static ElfW(Sym) *if_defines(const Module *module, size_t index, const char *name) {
  ElfW(Sym) *symbol = &module->symbols[index];
  bool is_it = symbol->st_shndx != SHN_UNDEF && strcmp(module->strings + symbol->st_name, name) == 0;
  return is_it ? symbol : NULL;
}

// The table has four words, a Bloom filter, the buckets, and the hashes of the symbols. An odd hash ends its bucket.
static ElfW(Sym) *find_by_gnu_hash(const Module *module, const char *name) {
  uint32_t bucket_count = module->gnu_hash[0];
  uint32_t first_symbol = module->gnu_hash[1];
  const uint32_t *buckets = module->gnu_hash + 4 + (size_t)2 * module->gnu_hash[2];
  uint32_t hash = 5381;
  for (const char *letter = name; *letter; letter++) hash = hash * 33 + (unsigned char)*letter;
  for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index != 0; index++) {
    ElfW(Sym) *symbol = if_defines(module, index, name);
    if (symbol || buckets[bucket_count + index - first_symbol] & 1) return symbol;
  }
  return NULL;
}

static ElfW(Sym) *find_symbol(const Module *module, const char *name) {
  if (!module->symbols || !module->strings) return NULL;
  if (module->gnu_hash) return find_by_gnu_hash(module, name);
  // The older table's second word counts the symbols.
  ElfW(Sym) *symbol = NULL;
  for (size_t index = 0; module->hash && !symbol && index < module->hash[1]; index++) symbol = if_defines(module, index, name);
  return symbol;
}

typedef struct {
  const char *name;
  size_t modules_seen;
  Module module;
  // NULL if no library has it.
  ElfW(Sym) *symbol;
} Definition;

static int search_module(struct dl_phdr_info *info, size_t size, void *search) {
  (void)size;
  Definition *definition = search;
  if (definition->modules_seen++ == 0) return 0;
  definition->module = read_module(info);
  if (strcmp(definition->module.name, PRELOAD_NAME) == 0) return 0;
  definition->symbol = find_symbol(&definition->module, definition->name);
  return definition->symbol != NULL;
}

// The first after the executable's. The modules that a program starts with are listed in the order of their precedence.
static Definition find_in_libraries(const char *name) {
  Definition definition = {.name = name};
  dl_iterate_phdr(search_module, &definition);
  return definition;
}

static inline int search_executable(struct dl_phdr_info *info, size_t size, void *name) {
  (void)size;
  Module executable = read_module(info);
  return find_symbol(&executable, name) ? 1 : -1;
}

static inline bool is_defined_by_executable(const char *name) { return dl_iterate_phdr(search_executable, (void *)name) > 0; }

static Function *function_of(const Definition *definition) {
  if (!definition->symbol) return NULL;
  uintptr_t address = definition->module.base + definition->symbol->st_value;
  if (ELF64_ST_TYPE(definition->symbol->st_info) == STT_GNU_IFUNC) return ((Function * (*)(void)) address)();
  return (Function *)address;
}

static int protection_at(const Module *module, uintptr_t address) {
  int protection = PROT_READ;
  for (const ElfW(Phdr) *segment = module->segments; segment < module->segments + module->segment_count; segment++) {
    uintptr_t start = module->base + segment->p_vaddr;
    uintptr_t end = start + segment->p_memsz;
    // The loader protects only the whole pages of that.
    if (segment->p_type == PT_GNU_RELRO && address >= start && address < end - end % PAGE) return PROT_READ;
    if (segment->p_type != PT_LOAD || address < start || address >= end) continue;
    protection |= (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
  }
  return protection;
}

static bool protect(uintptr_t address, size_t size, int protection) {
  return SYSTEM_CALL(mprotect, address - address % PAGE, address % PAGE + size, protection) == 0;
}

static bool unprotect(const Module *module, uintptr_t address, size_t size) {
  return protect(address, size, protection_at(module, address) | PROT_WRITE);
}

static void protect_again(const Module *module, uintptr_t address, size_t size) { protect(address, size, protection_at(module, address)); }

// An export of the executable's does not reach code that asks the library itself: a plugin that was opened with RTLD_DEEPBIND,
// or dlsym with the library's handle. So the library's own symbol, in this process's copy of the table, must name ours too.
static inline bool redirect_to(const char *name, Function *replacement) {
  Definition definition = find_in_libraries(name);
  ElfW(Sym) *symbol = definition.symbol;
  if (!symbol) return true;
  if (!unprotect(&definition.module, (uintptr_t)symbol, sizeof *symbol)) return false;
  symbol->st_value = (uintptr_t)replacement - definition.module.base;
  symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
  protect_again(&definition.module, (uintptr_t)symbol, sizeof *symbol);
  return true;
}
