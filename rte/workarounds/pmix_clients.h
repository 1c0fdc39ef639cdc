#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* OpenPMIx 4.2.2's server keeps its record of every client that it has ever had, 3.5 KiB with its namespace's, and has
   no call to free one. This frees those of deregistered namespaces, through the internal headers that it installs,
   which are not valid C++. Call it on the server's thread.

   OpenPMIx 5 frees them itself, so this can go with the support for version 4. */
void free_departed_pmix_clients(void);

#ifdef __cplusplus
}
#endif
