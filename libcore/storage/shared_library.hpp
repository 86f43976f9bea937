#pragma once

#include <dlfcn.h>

#include "base/error.hpp"

namespace sf {

inline constexpr const char* libcurl_name = "libcurl.so.4";

/// A library that is loaded when it is first needed, and then stays. Local reads must not pay for its
/// start-up.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name) : name_{name}, handle_{::dlopen(name, RTLD_NOW | RTLD_LOCAL)} {
    if (handle_ == nullptr)
      throw Error{"a remote location needs ", name, ", which cannot be loaded: ", ::dlerror()};
  }

  /// The libraries that this one needs count too, here and in `function`.
  bool has(const char* symbol) const { return ::dlsym(handle_, symbol) != nullptr; }

  template <class Pointer>
  Pointer function(const char* symbol) const {
    void* address = ::dlsym(handle_, symbol);
    if (address == nullptr) throw Error{name_, " lacks ", symbol};
    return reinterpret_cast<Pointer>(address);
  }

 private:
  const char* name_;
  void* handle_;
};

}  // namespace sf
