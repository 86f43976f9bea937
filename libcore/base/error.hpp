#pragma once

#include <stdexcept>
#include <system_error>

#include "base/text.hpp"

namespace sf {

/// The operation failed, and the store is as its last commit left it.
struct Error : std::runtime_error {
  template <class... Parts>
  explicit Error(std::string_view first, const Parts&... rest) : std::runtime_error{concat(first, rest...)} {}
};

/// The request makes no sense, whatever the store holds.
struct UsageError : Error {
  using Error::Error;
};

/// Stored bytes are not what was written.
struct DamageError : Error {
  using Error::Error;
};

/// The data location says for certain that it has no such object.
struct MissingError : DamageError {
  using DamageError::DamageError;
};

/// The version asked for is no longer whole.
struct ExpiredError : Error {
  using Error::Error;
};

/// Another process holds the store, and the wait has run out.
struct BusyError : Error {
  using Error::Error;
};

/// Another writer's commit has made this work void. Doing it again is safe.
struct ConflictError : Error {
  using Error::Error;
};

/// Concerns one path only: the rest of the work can go on.
struct PathError : Error {
  using Error::Error;
};

inline std::string errno_text(int code) {
  return std::generic_category().message(code);
}

/// The text of an exception that was kept for later.
inline std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    return thrown.what();
  }
}

struct IoError : Error {
  IoError(std::string_view operation, std::string_view object, int error_number)
      : Error{object, ": cannot ", operation, ": ", errno_text(error_number)},
        code{error_number},
        cause_at_{object.size() + 2} {}

  /// The message without the object's name.
  std::string_view cause() const { return std::string_view{what()}.substr(cause_at_); }

  bool is_out_of_space() const { return code == ENOSPC || code == EDQUOT; }

  int code;

 private:
  size_t cause_at_;
};

}  // namespace sf
