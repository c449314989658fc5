# top comment
s: marked text
yes_: yes
n: 0644
f: 1.50
e: 1e3
whole: 2.0
b: true
nul: ~
empty: ""
date: 2020-01-02
ts: 2020-01-02T03:04:05+01:00
bin: !!binary /wA=
base: &b {x: 1}
m:
  <<: *b
list:
  - a
  - [b, {k: v}]
  - ~
  - ""
el: []
em: {}
multi: |
  one
  two
o_unencrypted: {a: yes, b: 0644, c: 1.50, d: 2020-01-02, e: true, f: "12", g: 1e3, h: 2.0, i: 1e30, j: !!binary /wA=, k: .inf}
