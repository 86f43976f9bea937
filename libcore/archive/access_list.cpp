#include "archive/access_list.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>

#include <algorithm>

#include "base/coding.hpp"
#include "base/posix_acl.hpp"

namespace sf {
namespace {

uint16_t linux_tag(int tag) {
  switch (tag) {
    case ARCHIVE_ENTRY_ACL_USER_OBJ: return ACL_USER_OBJ;
    case ARCHIVE_ENTRY_ACL_USER: return ACL_USER;
    case ARCHIVE_ENTRY_ACL_GROUP_OBJ: return ACL_GROUP_OBJ;
    case ARCHIVE_ENTRY_ACL_GROUP: return ACL_GROUP;
    case ARCHIVE_ENTRY_ACL_MASK: return ACL_MASK;
    default: return ACL_OTHER;
  }
}

// GNU tar writes names without their numbers.
uint32_t id_of(uint16_t tag, int id, const char* name) {
  if (tag != ACL_USER && tag != ACL_GROUP) return ACL_UNDEFINED_ID;
  if (id >= 0) return id;
  if (name == nullptr) name = "";
  if (const passwd* user = tag == ACL_USER ? ::getpwnam(name) : nullptr) return user->pw_uid;
  if (const group* members = tag == ACL_GROUP ? ::getgrnam(name) : nullptr) return members->gr_gid;
  throw PathError{"its access list names \"", name, "\", who is unknown here; it is packed without the list"};
}

}  // namespace

void add_access_lists(archive_entry* member, Xattrs& xattrs, uint32_t& mode) {
  if ((archive_entry_acl_types(member) & ARCHIVE_ENTRY_ACL_TYPE_NFS4) != 0)
    throw PathError{"it is packed without its NFSv4 access list, which Linux has no form for"};
  for (const auto& [kind, key] : {std::pair{ARCHIVE_ENTRY_ACL_TYPE_ACCESS, access_list_key},
                                  {ARCHIVE_ENTRY_ACL_TYPE_DEFAULT, default_list_key}}) {
    if (archive_entry_acl_reset(member, kind) == 0) continue;
    const bool is_there = std::ranges::contains(xattrs, key, &Xattrs::value_type::first);
    std::vector<posix_acl_xattr_entry> rules;
    int type = 0;
    int permissions = 0;
    int tag = 0;
    int id = 0;
    for (const char* name = nullptr;
         archive_entry_acl_next(member, kind, &type, &permissions, &tag, &id, &name) == ARCHIVE_OK;) {
      rules.push_back({linux_tag(tag), static_cast<uint16_t>(permissions & 7),
                       is_there ? 0 : id_of(linux_tag(tag), id, name)});
    }
    std::ranges::sort(rules, {},
                      [](const posix_acl_xattr_entry& rule) { return std::pair{rule.e_tag, rule.e_id}; });
    std::string value{bytes_of(posix_acl_xattr_header{POSIX_ACL_XATTR_VERSION})};
    for (const posix_acl_xattr_entry& rule : rules) {
      value += bytes_of(rule);
      if (rule.e_tag == ACL_MASK && kind == ARCHIVE_ENTRY_ACL_TYPE_ACCESS)
        mode = (mode & ~070U) | rule.e_perm << 3U;
    }
    if (!is_there) xattrs.emplace_back(key, std::move(value));
  }
}

}  // namespace sf
