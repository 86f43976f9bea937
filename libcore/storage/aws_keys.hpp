#pragma once

#include <chrono>

#include "storage/aws_profile.hpp"
#include "storage/aws_signature.hpp"

namespace sf {

/// The credentials of a process, which may outlive them. They come from the variables, the shared files or a
/// credential_process, and from nowhere else. Safe to use from several threads.
class AwsKeys {
 public:
  using Clock = std::chrono::steady_clock;
  explicit AwsKeys(const AwsProfile& profile) { load(profile); }

  /// Loads them again first if they are about to expire. They are empty if there are none.
  AwsCredentials current();
  /// For a request that was signed at `signed_at` and refused. Returns whether there are other keys to try
  /// now.
  bool renew(Clock::time_point signed_at);
  bool exist() const;
  /// Whether a server's text quotes any that were in use lately.
  bool are_quoted_in(std::string_view text) const;

 private:
  void load(const AwsProfile& profile);
  void plan_renewal();

  mutable std::mutex mutex_;
  AwsCredentials keys_;
  AwsCredentials earlier_keys_;
  /// By the wall clock, which goes on while the machine sleeps.
  int64_t expires_at_ = INT64_MAX;
  int64_t renew_at_ = INT64_MAX;
  Clock::time_point loaded_at_;
  Clock::time_point changed_at_;
};

}  // namespace sf
