/* Uses each service of the process manager through Slurm's libpmi2. Run it on two ranks. */
#include <slurm/pmi2.h>

#include "check.h"

#define OK(call) CHECK((call) == PMI2_SUCCESS)

static int rank;
static char job[PMI2_MAX_VALLEN];
static char value[PMI2_MAX_VALLEN];

static int holds(const char* key, const char* expected) {
  int length = 0;
  return PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length) == PMI2_SUCCESS &&
         strcmp(value, expected) == 0;
}

static void exchange(void) {
  OK(PMI2_KVS_Put(rank == 0 ? "first" : "second", "a b=c"));
  OK(PMI2_KVS_Fence());
  CHECK(holds("first", "a b=c") && holds("second", "a b=c") && !holds("third", ""));

  int found = 0;
  OK(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found));
  CHECK(found && strcmp(value, "(vector,(0,1,2))") == 0);
  if (rank == 1) OK(PMI2_Info_PutNodeAttr("segment", "here"));
  OK(PMI2_Info_GetNodeAttr("segment", value, sizeof value, &found, 1));
  CHECK(found && strcmp(value, "here") == 0);
}

static void names(void) {
  if (rank == 0) OK(PMI2_Nameserv_publish("service", NULL, "a port"));
  OK(PMI2_KVS_Fence());
  OK(PMI2_Nameserv_lookup("service", NULL, value, sizeof value));
  CHECK(strcmp(value, "a port") == 0);
  OK(PMI2_KVS_Fence());
  if (rank == 0) OK(PMI2_Nameserv_unpublish("service", NULL));
  OK(PMI2_KVS_Fence());
  CHECK(PMI2_Nameserv_lookup("service", NULL, value, sizeof value) != PMI2_SUCCESS);
}

static void spawn(const char* program) {
  const char* arguments[] = {"child", NULL};
  const char** argument_lists[] = {arguments};
  const struct MPID_Info gift = {.key = "gift", .value = "given"};
  const struct MPID_Info* gifts[] = {&gift};
  const struct MPID_Info* no_info[] = {NULL};
  int codes[2] = {-1, -1};
  OK(PMI2_Job_Spawn(1, &program, (int[]){1}, argument_lists, (int[]){2}, (int[]){0}, no_info, 1, gifts, value,
                    sizeof value, codes));
  CHECK(strlen(value) == strlen(job) && strcmp(value, job) != 0);
}

int main(int argc, char** argv) {
  const char* role = argc > 1 ? argv[1] : "parent";
  int spawned = 0;
  int size = 0;
  int appnum = -1;
  OK(PMI2_Init(&spawned, &size, &rank, &appnum));
  OK(PMI2_Job_GetId(job, sizeof job));
  if (strcmp(role, "abort") == 0) PMI2_Abort(1, "out of ideas");
  CHECK(size == 2 && appnum == 0 && spawned == (strcmp(role, "child") == 0));
  if (spawned) {
    CHECK(holds("gift", "given"));
  } else {
    exchange();
    names();
    if (rank == 0) spawn(argv[0]);
  }
  printf("%s %d is done\n", role, rank);
  return PMI2_Finalize();
}
