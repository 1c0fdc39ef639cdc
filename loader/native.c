#include "native.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libraries.h"

#define TEXT_OF(token) #token
#define TEXT(macro) TEXT_OF(macro)

#if defined(DPM_STANDARD_ABI)
#define OWN_ABI ABI_STANDARD
#define OWN_NAME "the standard ABI of MPI " TEXT(MPI_VERSION)
#elif defined(OPEN_MPI)
#define OWN_ABI ABI_OPEN_MPI
#define OWN_NAME "Open MPI " TEXT(OMPI_MAJOR_VERSION) "." TEXT(OMPI_MINOR_VERSION) "." TEXT(OMPI_RELEASE_VERSION)
#elif defined(I_MPI_VERSION)
#define OWN_ABI ABI_MPICH
#define OWN_NAME "Intel MPI " I_MPI_VERSION
#else
#define OWN_ABI ABI_MPICH
#define OWN_NAME "MPICH " MPICH_VERSION
#endif

/* Sorted, by their PMPI_ names. */
extern const char* const known_calls[];
extern const unsigned known_call_count;

/* "Open MPI v4.1.4, package: ..." gives "Open MPI 4.1.4", and "MPICH Version:\t4.0.2\n..." gives "MPICH 4.0.2". */
static void shorten(char* description, char* name, size_t size) {
  description[strcspn(description, ",\n")] = '\0';
  size_t length = 0;
  char* rest = NULL;
  for (char* word = strtok_r(description, " \t:", &rest); word != NULL; word = strtok_r(NULL, " \t:", &rest)) {
    if (word[0] == 'v' && isdigit((unsigned char)word[1])) ++word;
    if (strcasecmp(word, "version") == 0) continue;
    length += snprintf(name + length, size - length, "%s%s", length > 0 ? " " : "", word);
    if (length >= size || isdigit((unsigned char)word[0])) return;
  }
}

static Abi abi_of(const Native* native) {
  if (starts_with(file_name(native->path), "libmpi_abi.")) return ABI_STANDARD;
  if (dlsym(native->library, "ompi_mpi_comm_world") != NULL) return ABI_OPEN_MPI;
  return dlsym(native->library, "MPIR_Dup_fn") != NULL ? ABI_MPICH : ABI_UNKNOWN;
}

Native identify(const void* function) {
  Native native = {.path = file_of(function), .name = "an unknown MPI"};
  native.library = dlopen(native.path, RTLD_LAZY | RTLD_NOLOAD);
  if (native.library == NULL) return native;
  /* These two are the same in every ABI, and may be called before MPI_Init. */
  int (*get_description)(char*, int*) = (int (*)(char*, int*))dlsym(native.library, NATIVE_MARK);
  int (*get_version)(int*, int*) = (int (*)(int*, int*))dlsym(native.library, "PMPI_Get_version");
  if (get_description == NULL || get_version == NULL) return native;

  enum { LONGEST_DESCRIPTION = 8192 }; /* MPICH's and the standard ABI's; Open MPI's is shorter */
  char description[LONGEST_DESCRIPTION + 1] = "";
  int ignored = 0;
  get_description(description, &ignored);
  get_version(&native.standard_version, &ignored);
  const char* open_mpi = "Open MPI v";
  if (starts_with(description, open_mpi))
    native.open_mpi_version = (int)strtol(description + strlen(open_mpi), NULL, 10);
  shorten(description, native.name, sizeof native.name);
  native.abi = abi_of(&native);
  native.is_open_mpi = native.abi == ABI_OPEN_MPI || native.open_mpi_version > 0;
  return native;
}

static bool complain(const Native* native, const char* detail, Complaint* complaint) {
  static const char* const ways_out[] = {
      [ABI_UNKNOWN] = "libdpm has no build for that, so run the program without it",
      [ABI_OPEN_MPI] = "let dpm exec pick among the installed builds, or use libdpm's openmpi build",
      [ABI_MPICH] = "let dpm exec pick among the installed builds, or use libdpm's mpich build",
      [ABI_STANDARD] = "let dpm exec pick among the installed builds, or use libdpm's mpi-abi build",
  };
  snprintf(complaint->text, sizeof complaint->text, "this libdpm was built for %s, but the program uses %s (%s)%s: %s",
           OWN_NAME, native->name, native->path, detail,
           native->abi == OWN_ABI ? "use a libdpm that was built for that version, with cmake -DMPI_HOME=ITS_PREFIX"
                                  : ways_out[native->abi]);
  return false;
}

bool fits(const Native* native, Complaint* complaint) {
  bool is_fit = native->abi == OWN_ABI;
#if defined(OPEN_MPI) && !defined(DPM_STANDARD_ABI)
  /* Versions 3 to 5 have one soname. A vendor's Open MPI may not tell its version, and then its calls decide. */
  is_fit &= native->open_mpi_version == OMPI_MAJOR_VERSION || native->open_mpi_version == 0;
#elif MPI_VERSION >= 4
  /* The core itself uses the calls with large counts. */
  is_fit &= native->standard_version >= 4;
#endif
  return is_fit || complain(native, "", complaint);
}

enum { LONGEST_CALL = 80 };

static bool remove_ending(char* text, const char* ending) {
  const size_t length = strlen(text), cut = strlen(ending);
  if (length < cut || strcmp(text + length - cut, ending) != 0) return false;
  text[length - cut] = '\0';
  return true;
}

/* The PMPI_ name in C of a symbol that is named like an MPI call in C or Fortran, such as mpi_send_f08ts_large_. */
static bool name_call(const char* symbol, char call[LONGEST_CALL]) {
  if (*symbol == 'P' || *symbol == 'p') ++symbol;
  if (strncasecmp(symbol, "mpi", 3) != 0) return false;
  const bool is_extension = strncasecmp(symbol, "mpix_", 5) == 0;
  if (!is_extension && symbol[3] != '_') return false;
  const char* rest = strchr(symbol, '_') + 1;
  snprintf(call, LONGEST_CALL, "PMPI%s_%c%s", is_extension ? "X" : "", toupper((unsigned char)*rest),
           *rest != '\0' ? rest + 1 : "");
  while (remove_ending(call, "_")) continue;
  const bool is_large = remove_ending(call, "_large");
  if (!remove_ending(call, "_f08ts")) remove_ending(call, "_f08");
  if (is_large) memcpy(call + strlen(call), "_c", sizeof "_c");
  return true;
}

/* These take no handle that could be a stand-in, or do the right thing with one. */
static bool is_harmless(const char* call) {
  static const char* const patterns[] = {
      "*_toint",  "*_fromint",   "*_c2f",  "*_f2c",         "PMPI_Abi_*", "PMPI_Get_hw_*", "PMPI_Info_*",
      "PMPI_T_*", "PMPI_Type_*", "*_Op_*", "PMPI_Status_*", "*_error_*",  "PMPIX_Query_*",
  };
  for (size_t index = 0; index < sizeof patterns / sizeof *patterns; ++index) {
    if (fnmatch(patterns[index], call, 0) == 0) return true;
  }
  return false;
}

static int compare_to_known(const void* call, const void* known) { return strcmp(call, *(const char* const*)known); }

enum { MOST_SUSPECTS = 256 };

/* Calls that the program imports and this build does not know. The native MPI may not have them either. */
typedef struct {
  int count;
  struct {
    char call[LONGEST_CALL];
    const char* importer;
  } all[MOST_SUSPECTS];
} Suspects;

static bool note_suspect(const char* symbol, const char* file, void* context) {
  Suspects* suspects = context;
  char* call = suspects->all[suspects->count].call;
  if (!name_call(symbol, call)) return false;
  if (bsearch(call, known_calls, known_call_count, sizeof *known_calls, compare_to_known) != NULL) return false;
  if (is_harmless(call)) return false;
  suspects->all[suspects->count++].importer = file;
  return suspects->count == MOST_SUSPECTS;
}

bool covers_program(const Native* native, Complaint* complaint) {
  if (strcmp(native->name, OWN_NAME) == 0) return true;
  Suspects suspects;
  suspects.count = 0;
  any_import(note_suspect, &suspects);
  for (int index = 0; index < suspects.count; ++index) {
    const char *call = suspects.all[index].call, *importer = suspects.all[index].importer;
    if (dlsym(native->library, call) == NULL) continue;
    char detail[256];
    snprintf(detail, sizeof detail, ", and %s imports %s, which this build does not know",
             *importer != '\0' ? importer : "it", call + 1);
    return complain(native, detail, complaint);
  }
  return true;
}
