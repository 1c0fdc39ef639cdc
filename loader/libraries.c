#include "libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

bool starts_with(const char* text, const char* start) { return strncmp(text, start, strlen(start)) == 0; }

const char* file_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash != NULL ? slash + 1 : path;
}

const char* file_of(const void* address) {
  Dl_info found;
  return dladdr(address, &found) != 0 ? found.dli_fname : "";
}

typedef struct {
  const char* start;
  int to_skip;
  char path[PATH_MAX];
} Search;

static int match(struct dl_phdr_info* library, size_t size, void* context) {
  (void)size;
  Search* search = context;
  if (!starts_with(file_name(library->dlpi_name), search->start) || search->to_skip-- > 0) return 0;
  snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
  return 1;
}

bool is_loaded(const char* name) { return dl_iterate_phdr(match, &(Search){.start = name}) != 0; }

static int note_loads(struct dl_phdr_info* library, size_t size, void* count) {
  (void)size;
  *(unsigned long long*)count = library->dlpi_adds;
  return 1;
}

unsigned long long count_loads(void) {
  unsigned long long count = 0;
  dl_iterate_phdr(note_loads, &count);
  return count;
}

void* find_in_mpi_libraries(const char* symbol) {
  /* A walk for each, as dlopen inside one could deadlock with another thread's. */
  for (int index = 0;; ++index) {
    Search search = {.start = "libmpi", .to_skip = index};
    if (dl_iterate_phdr(match, &search) == 0) return NULL;
    void* library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
    if (library == NULL) continue;
    void* found = dlsym(library, symbol);
    dlclose(library);
    if (found != NULL) return found;
  }
}

typedef struct {
  bool (*visit)(const char*, const char*, void*);
  void* context;
} Visitor;

static const Elf64_Dyn* dynamic_section(const struct dl_phdr_info* library) {
  for (int index = 0; index < library->dlpi_phnum; ++index) {
    const Elf64_Phdr* segment = &library->dlpi_phdr[index];
    if (segment->p_type == PT_DYNAMIC) return (const Elf64_Dyn*)(library->dlpi_addr + segment->p_vaddr);
  }
  return NULL;
}

/* The dynamic linker has made these addresses absolute, unless their section is read-only. */
static const void* address_in(const struct dl_phdr_info* library, Elf64_Addr address) {
  return (const void*)(address < library->dlpi_addr ? library->dlpi_addr + address : address);
}

static int visit_imports(struct dl_phdr_info* library, size_t size, void* context) {
  (void)size;
  const Visitor* visitor = context;
  const char* name = file_name(library->dlpi_name);
  if (starts_with(name, "libmpi") || starts_with(name, "mca_") || starts_with(name, "libdpm")) return 0;

  Elf64_Xword values[DT_NUM] = {0};
  for (const Elf64_Dyn* entry = dynamic_section(library); entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < DT_NUM) values[entry->d_tag] = entry->d_un.d_val;
  }
  const Elf64_Sym* symbols = address_in(library, values[DT_SYMTAB]);
  const char* names = address_in(library, values[DT_STRTAB]);
  const int tables[2][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
  for (int table = 0; table < 2; ++table) {
    const Elf64_Rela* relocations = address_in(library, values[tables[table][0]]);
    for (size_t index = 0; index < values[tables[table][1]] / sizeof *relocations; ++index) {
      const Elf64_Sym* symbol = &symbols[ELF64_R_SYM(relocations[index].r_info)];
      const bool is_import = symbol->st_name != 0 && symbol->st_shndx == SHN_UNDEF;
      if (is_import && visitor->visit(names + symbol->st_name, name, visitor->context)) return 1;
    }
  }
  return 0;
}

bool any_import(bool (*visit)(const char*, const char*, void*), void* context) {
  return dl_iterate_phdr(visit_imports, &(Visitor){visit, context}) != 0;
}
