#include "stores.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "errors.h"
#include "headrace/io/local_storage.h"
#include "headrace/io/remote_storage.h"

namespace headrace::bindings {
namespace {

FileStatus to_status(nb::handle fields) {
  const auto text = [&](int place) { return from_bytes(nb::cast<nb::bytes>(fields[place])); };
  return {.path = text(0),
          .is_directory = nb::cast<bool>(fields[1]),
          .size = nb::cast<int64_t>(fields[2]),
          .modified_nanoseconds = nb::cast<int64_t>(fields[3]),
          .identity = text(4),
          .version = text(5),
          .commit = text(6)};
}

nb::tuple stamp_of(const FileStatus& file) {
  return nb::make_tuple(file.size, file.modified_nanoseconds, to_bytes(file.version));
}

/// Made with the GIL, and used and destroyed anywhere.
class PythonStore final : public RemoteStore {
 public:
  explicit PythonStore(nb::handle stores)
      : attempts_(nb::cast<int>(stores.attr("attempts"))), stores_(nb::borrow(stores)) {}
  ~PythonStore() override { drop_anywhere(stores_); }
  PythonStore(const PythonStore&) = delete;
  PythonStore& operator=(const PythonStore&) = delete;

  std::optional<FileStatus> stat(const std::string& url) const override {
    return in_python([&] {
      const nb::object status = call("stat", to_bytes(url));
      return status.is_none() ? std::nullopt : std::optional(to_status(status));
    });
  }

  std::vector<FileStatus> list(const std::string& folder) const override {
    return in_python([&] {
      std::vector<FileStatus> entries;
      for (const nb::handle entry : call("list", to_bytes(folder))) entries.push_back(to_status(entry));
      return entries;
    });
  }

  bool read(const FileStatus& file, ByteRange range, uint8_t* into) const override {
    return in_python([&] {
      const nb::object memory =
          checked(PyMemoryView_FromMemory(reinterpret_cast<char*>(into), range.size, PyBUF_WRITE));
      return nb::cast<bool>(call("read", to_bytes(file.path), stamp_of(file), range.offset, memory));
    });
  }

  void confirm(const FileStatus& file) const override {
    in_python([&] { call("confirm", to_bytes(file.path), stamp_of(file)); });
  }

  int attempts() const override { return attempts_; }

  // The engine's own threads have no state in Python, and no signals to look for.
  void poll() const override {
    if (PyGILState_GetThisThreadState() != nullptr) check_signals();
  }

 private:
  template <class... Arguments>
  nb::object call(const char* method, const Arguments&... arguments) const {
    try {
      const nb::object callable = stores_.attr(method);
      return checked(call_abandonably(callable.ptr(), nb::make_tuple(arguments...).ptr()));
    } catch (nb::python_error& error) {
      if (!nb::hasattr(error.value(), "retry_after")) throw;
      const double seconds = std::min(nb::cast<double>(error.value().attr("retry_after")), 1e9);
      throw TransientError(nb::str(error.value()).c_str(),
                           std::chrono::milliseconds(static_cast<int64_t>(seconds * 1e3)));
    }
  }

  int attempts_;
  nb::object stores_;
};

}  // namespace

std::shared_ptr<const Storage> storage_of(nb::handle stores) {
  return stores.is_none() ? local_storage() : remote_storage(std::make_shared<const PythonStore>(stores));
}

void close_stores(bool has_abandoned_requests) {
  if (has_abandoned_requests) {
    // The client libraries' destructors would wait for the requests, or pull their state from under them. So the
    // process ends once Python has, with the status that it was going to have.
    const auto end_process = [](int status, void* /*none*/) {
      static_cast<void>(std::fflush(nullptr));
      std::_Exit(status);
    };
    on_exit(end_process, nullptr);
    return;
  }
  const nb::object module = nb::module_::import_("sys").attr("modules").attr("get")("headrace.remote.arrow_store");
  if (!module.is_none()) module.attr("close_clients")();
}

}  // namespace headrace::bindings
