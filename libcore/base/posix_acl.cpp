#include "base/posix_acl.hpp"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include <algorithm>

#include "base/coding.hpp"

namespace sf {
namespace {

using Rule = posix_acl_xattr_entry;
using Rules = std::vector<Rule>;

Rules decode_rules(std::string_view list) {
  Rules rules;
  for (size_t at = sizeof(posix_acl_xattr_header); at + sizeof(Rule) <= list.size(); at += sizeof(Rule))
    rules.push_back(load<Rule>(&list[at]));
  return rules;
}

std::string encode_rules(const Rules& rules) {
  std::string list{bytes_of(posix_acl_xattr_header{POSIX_ACL_XATTR_VERSION})};
  for (const Rule& rule : rules) list += bytes_of(rule);
  return list;
}

Rules rules_of(const Attributes& attributes, std::string_view key) {
  for (const auto& [name, value] : decode_xattrs(attributes.xattrs)) {
    if (name == key) return decode_rules(value);
  }
  return {};
}

void set_rules(Attributes& attributes, std::string_view key, const Rules& rules) {
  Xattrs xattrs = decode_xattrs(attributes.xattrs);
  std::erase_if(xattrs, [&](const auto& xattr) { return xattr.first == key; });
  if (!rules.empty()) xattrs.emplace_back(key, encode_rules(rules));
  attributes.xattrs = encode_xattrs(std::move(xattrs));
}

bool has_mask(const Rules& rules) {
  return std::ranges::contains(rules, ACL_MASK, &Rule::e_tag);
}

/// Visits the three rules that the permission bits stand for, with the position of their bits.
template <class Visit>
void visit_mode_rules(Rules& rules, Visit visit) {
  const int group_tag = has_mask(rules) ? ACL_MASK : ACL_GROUP_OBJ;
  for (Rule& rule : rules) {
    if (rule.e_tag == ACL_USER_OBJ) visit(rule, 6U);
    if (rule.e_tag == group_tag) visit(rule, 3U);
    if (rule.e_tag == ACL_OTHER) visit(rule, 0U);
  }
}

}  // namespace

std::string searchable_list(std::string_view list) {
  Rules rules = decode_rules(list);
  for (Rule& rule : rules) {
    if ((rule.e_perm & ACL_READ) != 0) rule.e_perm |= ACL_EXECUTE;
  }
  return encode_rules(rules);
}

std::string list_naming(std::string_view list, std::optional<uint32_t> owner, std::optional<uint32_t> group) {
  Rules rules = decode_rules(list);
  const auto name = [&](uint16_t own_tag, uint16_t named_tag, uint32_t id) {
    std::erase_if(rules, [&](const Rule& rule) { return rule.e_tag == named_tag && rule.e_id == id; });
    const auto own = std::ranges::find(rules, own_tag, &Rule::e_tag);
    if (own == rules.end()) return;
    const Rule named{named_tag, own->e_perm, id};
    // The file's own group is now a stranger, and the last rule is that for strangers.
    if (own_tag == ACL_GROUP_OBJ) own->e_perm &= rules.back().e_perm;
    rules.insert(own, named);
  };
  if (owner) name(ACL_USER_OBJ, ACL_USER, *owner);
  if (group) name(ACL_GROUP_OBJ, ACL_GROUP, *group);
  std::ranges::sort(rules, {}, [](const Rule& rule) { return std::pair{rule.e_tag, rule.e_id}; });
  return encode_rules(rules);
}

std::string list_for_writers(std::string_view list) {
  Rules rules = decode_rules(list);
  for (Rule& rule : rules) {
    if (rule.e_tag != ACL_USER_OBJ && (rule.e_perm & ACL_WRITE) == 0) rule.e_perm = 0;
  }
  return encode_rules(rules);
}

uint32_t permissions_without_list(const Attributes& attributes) {
  uint32_t permissions = attributes.mode & 07777;
  // Whoever a rule names would fall under the group's bits or the others'.
  for (const Rule& rule : rules_of(attributes, access_list_key)) {
    const uint32_t denied = ~rule.e_perm & 7U;
    if (rule.e_tag == ACL_USER || rule.e_tag == ACL_GROUP_OBJ) permissions &= ~(denied << 3U);
    if (rule.e_tag == ACL_USER || rule.e_tag == ACL_GROUP) permissions &= ~denied;
  }
  return permissions;
}

void fit_list_to_mode(Attributes& attributes) {
  Rules rules = rules_of(attributes, access_list_key);
  visit_mode_rules(rules, [&](Rule& rule, unsigned shift) { rule.e_perm = attributes.mode >> shift & 7U; });
  set_rules(attributes, access_list_key, rules);
}

void fit_mode_to_list(Attributes& attributes) {
  Rules rules = rules_of(attributes, access_list_key);
  visit_mode_rules(rules, [&](const Rule& rule, unsigned shift) {
    attributes.mode = (attributes.mode & ~(7U << shift)) | (rule.e_perm & 7U) << shift;
  });
  if (!has_mask(rules)) set_rules(attributes, access_list_key, {});
}

bool inherit_lists(const Attributes& directory, Attributes& node) {
  Rules rules = rules_of(directory, default_list_key);
  if (rules.empty()) return false;
  if (S_ISDIR(node.mode)) set_rules(node, default_list_key, rules);
  visit_mode_rules(rules, [&](Rule& rule, unsigned shift) { rule.e_perm &= node.mode >> shift & 7U; });
  set_rules(node, access_list_key, rules);
  fit_mode_to_list(node);
  return true;
}

}  // namespace sf
