#pragma once

#include <dlfcn.h>

#include "base/error.hpp"

namespace sf {

/// A library that is loaded when it is first needed, and then stays. Local reads must not pay for its
/// start-up.
class SharedLibrary {
 public:
  SharedLibrary(const char* name, std::string_view needed_by)
      : name_{name}, handle_{::dlopen(name, RTLD_NOW | RTLD_LOCAL)} {
    if (handle_ == nullptr)
      throw Error{needed_by, " needs ", name, ", which cannot be loaded: ", ::dlerror()};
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

inline constexpr const char* libcurl_name = "libcurl.so.4";

inline SharedLibrary load_libcurl() {
  return {libcurl_name, "a remote location"};
}

/// A process holds one library of each name. So where libcurl is loaded, this is the one that came with it.
inline SharedLibrary load_libcrypto() {
  const bool has_libcurl = ::dlopen(libcurl_name, RTLD_NOW | RTLD_NOLOAD) != nullptr;
  return has_libcurl && load_libcurl().has("SHA256_Init") ? load_libcurl()
                                                          : SharedLibrary{"libcrypto.so.3", "SHA-256"};
}

/// Declares a member that holds this function of the member `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is declared.
#define SF_LOADED(name) decltype(&::name) name = library.function<decltype(&::name)>(#name)

}  // namespace sf
