# A script that writes the loader's two lists into FOLDER, from what NM finds in the files CORE and NATIVE:
#   entries.inc       each function that the core exports
#   known_calls.c     each call that this build has wrapped, or has left to the native MPI knowingly

function(read_functions result)
  execute_process(COMMAND ${NM} --dynamic --defined-only ${ARGN} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " [TW] [A-Za-z0-9_]+" functions "${listing}")
  set(${result} ${functions} PARENT_SCOPE)
endfunction()

# The core leaves the MPI's symbols undefined, so its link cannot tell what else is missing. The system's symbols have a
# version, unless a sanitizer or another allocator supplies them. So this is an error only with STRICT.
execute_process(COMMAND ${NM} --dynamic --undefined-only ${CORE} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " U [^@\n]+\n" missing "${listing}")
list(FILTER missing EXCLUDE REGEX " U (P?MPI|OMPI_|ompi_|mpi_)")
if(missing AND STRICT)
  message(FATAL_ERROR "${CORE} has undefined references:\n" ${missing})
endif()

read_functions(entries ${CORE})
read_functions(known ${CORE} ${NATIVE})

list(FILTER entries EXCLUDE REGEX " dpm_attach$")
list(TRANSFORM entries REPLACE "^ T" "entry .globl,")
list(TRANSFORM entries REPLACE "^ W" "entry .weak,")
list(JOIN entries "\n" entries)
file(WRITE ${FOLDER}/entries.inc "${entries}\n")

list(FILTER known INCLUDE REGEX "^ . PMPIX?_")
list(TRANSFORM known REPLACE "^ . " "")
list(REMOVE_DUPLICATES known)
list(SORT known)
list(JOIN known "\",\n\"" known)
file(WRITE ${FOLDER}/known_calls.c
  "const char* const known_calls[] = {\n\"${known}\"};\n"
  "const unsigned known_call_count = sizeof known_calls / sizeof *known_calls;\n")
