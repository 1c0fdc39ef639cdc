/* Uses each service of the process manager through libpmix. Run it on two ranks. */
#include <pmix.h>
#include <unistd.h>

#include "check.h"

#define OK(call) CHECK((call) == PMIX_SUCCESS)

static pmix_proc_t self;

static pmix_proc_t member(const char* name_space, pmix_rank_t rank) {
  pmix_proc_t process = {.rank = rank};
  memcpy(process.nspace, name_space, strlen(name_space));
  return process;
}

static pmix_value_t get(pmix_proc_t process, const char* key) {
  pmix_value_t* found = NULL;
  OK(PMIx_Get(&process, key, NULL, 0, &found));
  const pmix_value_t value = *found;
  free(found);
  return value;
}

static void put(const char* key, uint32_t number) {
  pmix_value_t value = {PMIX_UINT32, {.uint32 = number}};
  OK(PMIx_Put(PMIX_GLOBAL, key, &value));
  OK(PMIx_Commit());
}

static void fence(void) { OK(PMIx_Fence(NULL, 0, NULL, 0)); }

static void exchange(void) {
  CHECK(get(member(self.nspace, PMIX_RANK_WILDCARD), PMIX_JOB_SIZE).data.uint32 == 2);
  CHECK(get(self, PMIX_LOCAL_RANK).data.uint16 == self.rank);
  put("number", 10 + self.rank);
  fence();
  CHECK(get(member(self.nspace, 1 - self.rank), "number").data.uint32 == 11 - self.rank);

  char* host = NULL;
  pmix_proc_t* peers = NULL;
  size_t count = 0;
  OK(PMIx_Resolve_nodes(self.nspace, &host));
  OK(PMIx_Resolve_peers(host, self.nspace, &peers, &count));
  CHECK(count == 2 && peers[1].rank == 1);
  free(peers);
  free(host);
}

static void names(void) {
  pmix_pdata_t found[2] = {{.key = "text"}, {.key = "number"}};
  pmix_info_t entries[2] = {{"text", 0, {PMIX_STRING, {.string = "a port"}}},
                            {"number", 0, {PMIX_INT, {.integer = 7}}}};
  CHECK(PMIx_Lookup(found, 1, NULL, 0) == PMIX_ERR_NOT_FOUND);
  fence();
  if (self.rank == 0) OK(PMIx_Publish(entries, 2));
  const pmix_info_t wait = {PMIX_WAIT, 0, {PMIX_INT, {.integer = 0}}};
  OK(PMIx_Lookup(found, 2, &wait, 1));
  CHECK(strcmp(found[0].value.data.string, "a port") == 0 && found[1].value.data.integer == 7);
  PMIx_Value_destruct(&found[0].value);
  fence();
  if (self.rank == 0) OK(PMIx_Unpublish(NULL, NULL, 0));
  fence();
  CHECK(PMIx_Lookup(found + 1, 1, NULL, 0) == PMIX_ERR_NOT_FOUND);
}

/* As Open MPI 5 makes a communicator from a group. Gives the number that the server has assigned. */
static size_t make_group(const char* name) {
  const pmix_proc_t members[2] = {member(self.nspace, 0), member(self.nspace, 1)};
  const pmix_info_t wish = {PMIX_GROUP_ASSIGN_CONTEXT_ID, 0, {PMIX_BOOL, {.flag = true}}};
  pmix_info_t* results = NULL;
  size_t count = 0;
  size_t id = 0;
  OK(PMIx_Group_construct(name, members, 2, &wish, 1, &results, &count));
  for (size_t index = 0; index < count; ++index) {
    if (strcmp(results[index].key, PMIX_GROUP_CONTEXT_ID) == 0) id = results[index].value.data.size;
  }
  PMIX_INFO_FREE(results, count);
  OK(PMIx_Group_destruct(name, NULL, 0));
  return id;
}

static void groups(void) {
  const size_t id = make_group("first");
  CHECK(id != 0 && make_group("second") != id);
  put("group", (uint32_t)id);
  fence();
  CHECK(get(member(self.nspace, 1 - self.rank), "group").data.uint32 == (uint32_t)id);
}

/* Connects one rank of the parent job with all of the child job. */
static void meet(pmix_proc_t parent, const char* child, pmix_proc_t peer, uint32_t peers_number) {
  const pmix_proc_t both[2] = {parent, member(child, PMIX_RANK_WILDCARD)};
  OK(PMIx_Connect(both, 2, NULL, 0));
  CHECK(get(peer, "number").data.uint32 == peers_number);
  OK(PMIx_Disconnect(both, 2, NULL, 0));
}

static void spawn(char* program) {
  char* arguments[] = {"/no/such/program", "child", NULL};
  /* PMIx_Spawn may add to it. */
  char** environment = calloc(2, sizeof *environment);
  environment[0] = strdup("GIFT=given");
  pmix_app_t app = {.cmd = arguments[0], .argv = arguments, .env = environment, .maxprocs = 2};
  pmix_nspace_t child;
  CHECK(PMIx_Spawn(NULL, 0, &app, 1, child) != PMIX_SUCCESS);
  app.cmd = arguments[0] = program;
  OK(PMIx_Spawn(NULL, 0, &app, 1, child));
  for (char** entry = app.env; *entry != NULL; ++entry) free(*entry);
  free(app.env);
  meet(self, child, member(child, 1), 21);
}

static void be_child(void) {
  const char* gift = getenv("GIFT");
  CHECK(gift != NULL && strcmp(gift, "given") == 0);
  put("number", 20 + self.rank);
  pmix_value_t parent = get(self, PMIX_PARENT_ID);
  meet(*parent.data.proc, self.nspace, *parent.data.proc, 10);
  PMIx_Value_destruct(&parent);
}

/* All but rank 0 enter a fence, and each waits to be killed. The answer to a lookup shows that the server knows. */
static void stall(void) {
  if (self.rank != 0) OK(PMIx_Fence_nb(NULL, 0, NULL, 0, NULL, NULL));
  pmix_pdata_t nothing = {.key = "nothing"};
  CHECK(PMIx_Lookup(&nothing, 1, NULL, 0) == PMIX_ERR_NOT_FOUND);
  printf("stalled %u %d %d\n", self.rank, getpid(), getppid());
  fflush(stdout);
  pause();
}

int main(int argc, char** argv) {
  const char* role = argc > 1 ? argv[1] : "parent";
  OK(PMIx_Init(&self, NULL, 0));
  if (strcmp(role, "abort") == 0) PMIx_Abort(17, "out of ideas", NULL, 0);
  if (strcmp(role, "stall") == 0) stall();
  if (strcmp(role, "child") == 0) be_child();
  if (strcmp(role, "parent") == 0) {
    exchange();
    names();
    groups();
    if (self.rank == 0) spawn(argv[0]);
  }
  printf("%s %u is done\n", role, self.rank);
  return PMIx_Finalize(NULL, 0);
}
