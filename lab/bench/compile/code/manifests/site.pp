node default {
  include profile
}
