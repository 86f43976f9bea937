#include "io/accounts.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/utsname.h>

#include <unordered_map>

#include "base/error.hpp"
#include "base/ids.hpp"

namespace sf {
namespace {

/// Calls one of the C library's getpwuid_r and its kin, and gives `take` what that has found.
template <class Key, class Account, class Take>
void look_up(int (*find)(Key, Account*, char*, size_t, Account**), std::type_identity_t<Key> key, Take take) {
  Account account{};
  Account* found = nullptr;
  std::string room(4 * KiB, '\0');
  while (find(key, &account, room.data(), room.size(), &found) == ERANGE) room.resize(2 * room.size());
  if (found != nullptr) take(account);
}

}  // namespace

std::string user_name(uint32_t uid) {
  thread_local std::unordered_map<uint32_t, std::string> known;
  const auto [name, is_new] = known.try_emplace(uid, concat(uid));
  if (is_new) look_up(::getpwuid_r, uid, [&text = name->second](const passwd& user) { text = user.pw_name; });
  return name->second;
}

std::string group_name(uint32_t gid) {
  thread_local std::unordered_map<uint32_t, std::string> known;
  const auto [name, is_new] = known.try_emplace(gid, concat(gid));
  if (is_new)
    look_up(::getgrgid_r, gid, [&text = name->second](const group& found) { text = found.gr_name; });
  return name->second;
}

uint32_t parse_user(const std::string& text) {
  uint32_t uid = 0;
  bool is_known = parse_number(text, uid);
  look_up(::getpwnam_r, text.c_str(), [&](const passwd& user) {
    uid = user.pw_uid;
    is_known = true;
  });
  if (!is_known) throw UsageError{"this machine has no user \"", text, "\"; give the number"};
  return uid;
}

std::string host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

}  // namespace sf
