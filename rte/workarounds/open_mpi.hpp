#pragma once

#include <optional>
#include <string>

namespace libdpm::rte {

/// How many ranks of this job share a processor. The process manager sets it for Open MPI's ranks, if they are many.
inline constexpr const char* crowding_variable = "DPM_BIRTH_CROWDING";

/// In Open MPI 4 and 5, MPI_Init and MPI_Finalize wait for the other ranks by waking every 100 us. In a crowd, those
/// that wait then take the processors from those that they wait for. So this stretches the calling thread's sleeps.
void stretch_sleeps();
void restore_sleeps();

/// Open MPI 4 takes each for a sign that srun or aprun has started the process, and that it was built without support
/// for that. See component_query() in orte/mca/ess/singleton. Open MPI 5 has no such check.
inline constexpr const char* variables_that_stop_a_singleton[]{"SLURM_NODELIST", "ALPS_APP_ID"};

/// Names the folder for a singleton's session files.
inline constexpr const char* session_folder_variable = "OMPI_MCA_orte_tmpdir_base";

/// A singleton of Open MPI 5 ignores that variable and uses TMPDIR, where a killed one leaves its files for ever. See
/// _setup_top_session_dir() in ompi/runtime/ompi_rte.c. While this object lives, TMPDIR is the variable's folder.
class SessionFolderAsTmpdir {
 public:
  SessionFolderAsTmpdir();
  ~SessionFolderAsTmpdir();
  SessionFolderAsTmpdir(const SessionFolderAsTmpdir&) = delete;
  SessionFolderAsTmpdir& operator=(const SessionFolderAsTmpdir&) = delete;

 private:
  std::optional<std::string> programs_tmpdir_;
};

}  // namespace libdpm::rte
