# top comment
s: marked text
yes_: "yes"
"n": 420
f: 1.5
e: 1000
whole: 2
b: true
nul: null
empty: ""
date: 2020-01-02T00:00:00Z
ts: 2020-01-02T03:04:05+01:00
bin: !!binary /wA=
base:
    x: 1
m:
    !!merge <<:
        x: 1
list:
    - a
    - - b
      - k: v
    - null
    - ""
el: []
em: {}
multi: |
    one
    two
o_unencrypted:
    a: "yes"
    b: 420
    c: 1.5
    d: 2020-01-02T00:00:00Z
    e: true
    f: "12"
    g: 1000
    h: 2
    i: 1e+30
    j: !!binary /wA=
    k: .inf
