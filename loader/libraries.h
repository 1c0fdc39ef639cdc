/* The libraries that this process has loaded. */
#pragma once

#include <stdbool.h>

bool starts_with(const char* text, const char* start);

/* The last part of a path. */
const char* file_name(const char* path);

/* The file that holds this address, or an empty string. */
const char* file_of(const void* address);

/* Whether the name of one starts like this. */
bool is_loaded(const char* name);

/* It grows with each library that is loaded. */
unsigned long long count_loads(void);

/* Asks each of an MPI's libraries by itself, since RTLD_LOCAL hides them from a global search. Null if none has it. */
void* find_in_mpi_libraries(const char* symbol);

/* Visits each symbol that the program or one of its libraries takes from elsewhere, until a visit gives true. It leaves
 * out the MPI's own libraries, and libdpm's. */
bool any_import(bool (*visit)(const char* symbol, const char* file, void* context), void* context);
