#include "headrace/job/process_barrier.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "headrace/base/counter.h"
#include "headrace/base/error.h"

namespace headrace {

struct ProcessBarrier::Shared {
  pthread_barrier_t barrier{};
  Counter rounds;
};

void ProcessBarrier::create(int descriptor, int processes) {
  if (ftruncate(descriptor, sizeof(Shared)) != 0) fail_system("size a barrier", errno);
  const ProcessBarrier mapped(descriptor);
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  const int code = pthread_barrier_init(&mapped.shared_->barrier, &attributes, processes);
  pthread_barrierattr_destroy(&attributes);
  if (code != 0) fail_system("make a barrier", code);
}

ProcessBarrier::ProcessBarrier(int descriptor)
    : shared_(static_cast<Shared*>(mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0))) {
  if (shared_ == MAP_FAILED) fail_system("map a barrier", errno);
}

ProcessBarrier::~ProcessBarrier() { munmap(shared_, sizeof(Shared)); }

void ProcessBarrier::wait() {
  // Just one process gets a result other than zero.
  if (pthread_barrier_wait(&shared_->barrier) != 0) shared_->rounds.add(1);
}

int64_t ProcessBarrier::rounds() const { return shared_->rounds.value(); }

}  // namespace headrace
