#ENC[AES256_GCM,data:dX+8Kv8V8FRUN9j0,iv:Y8nE6BIvmKH0xuWsek4VLYAq+ZHRZM00EPmvaLa++kE=,tag:Xj8syb7oIno39hxRY5JUGg==,type:comment]
s: ENC[AES256_GCM,data:CcU90kHSh0/pdKA=,iv:pe+YMQ9v6QeBIA+tW0FZwx4Mdrwh27e+5gN/tjiqtCY=,tag:woLupFN8jOuKl7MbkrTf/w==,type:str]
yes_: ENC[AES256_GCM,data:WMga,iv:IHfK8025ymH0o9NhQjtjCbC8jon4cJNBJkSDt70O0xs=,tag:J1AMO61K1OZEzOelrSoxfQ==,type:str]
"n": ENC[AES256_GCM,data:7lma,iv:dDq6amjpWdHevhURIP1fxW1kxUkqw8ePTzmweCVGxOw=,tag:zqzwV8YdWCb5CrxAWAdezA==,type:int]
f: ENC[AES256_GCM,data:dIA3,iv:levjAUwT0NEq0srNpUD0AE+CcCZlN7kNVmNp3xsHTOg=,tag:t2hrdZN04dBQz+egeCH+5Q==,type:float]
e: ENC[AES256_GCM,data:BMnJXQ==,iv:twY1XiSy5UhVTGoz4ko9V+FuutZIBx+9yXw6Xxk2K8s=,tag:1Ysvy/pCYQIcDJ5qqmBu+g==,type:float]
whole: ENC[AES256_GCM,data:IQ==,iv:d/tzG2+NGWhK6VwASZN7X+ctNvXgQZKUYLr4i0djY7g=,tag:rN0r0SlC7JHk/DyaJnnJ3g==,type:float]
b: ENC[AES256_GCM,data:fcNxlg==,iv:ewpDMkULT9nUb1QyG6yZdDYlWiaHKbT7fd046vPIVoA=,tag:UNCNBtbcs32G2uuHUs7Rrw==,type:bool]
nul: null
empty: ""
date: ENC[AES256_GCM,data:kZsHgighAHCu+D/ngcKnhUJJXoQ=,iv:KzLYB8H9wCDqdH46No+FxUwQNcPjuGY7JWURU2JFJ4k=,tag://aTrHL7buMNWv/6OquwYg==,type:time]
ts: ENC[AES256_GCM,data:vf8sOLMWG12l+PYY+yaedV8Z/zi8kQVGfA==,iv:++nSmRj5dxGYFTU24GF7eSKw0YbgHnl+zG+xJa92bVU=,tag:QQBD5QyQsSbn80FSEfjfhQ==,type:time]
bin: ENC[AES256_GCM,data:Z5g=,iv:e8MntbmEC1S6sP+Mmv9nMqimFUcKoUeEhjsmJQXAUC4=,tag:UAlsRw7vWKAYb4SEm9Q9Ow==,type:str]
base:
    x: ENC[AES256_GCM,data:dQ==,iv:Dfd7b1gXBK2G7YHvAEvE0QLJJC5w5KYeAk43pQETD0I=,tag:bDB2sfs1wxGBpchTUxIq4w==,type:int]
m:
    !!merge <<:
        x: ENC[AES256_GCM,data:JA==,iv:PTEdmJpIeqkbMtVfcMRUfc4ugeXOx4KSvOOMrZHFnmM=,tag:UnVTLH+Ta3P+0R7er20g1g==,type:int]
list:
    - ENC[AES256_GCM,data:Yw==,iv:bJdcjs/D+OuxdJsgz8ze6kHYBUHkqTe3qg+6Mv4SysQ=,tag:cY7kTKZJaYL6Q+mpXOwBLA==,type:str]
    - - ENC[AES256_GCM,data:Lw==,iv:grba9gmdxe3d65Az07dGMU7kgaewmPND1DCdICG+LCI=,tag:gHjXlSP/i/FbBUAD6PYY0Q==,type:str]
      - k: ENC[AES256_GCM,data:Eg==,iv:iEZ+hOs5Yfs5qTYu4dehfs0LyCmo0To5iJvhpAKcubc=,tag:999tl2Cs+8mUL/vjbIKjTQ==,type:str]
    - null
    - ""
el: []
em: {}
multi: ENC[AES256_GCM,data:X6CzFJhT0HI=,iv:8fh46ejpkea0MzlrspgfTyaPKqn00XmEBiKZlVMfRGg=,tag:NcGUBaGF14+2JG2aEnYY9A==,type:str]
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
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBxUWI4U3BaUm1jNUpFeUpa
            aTU5MzRYdVFYL0VUd3B5MnNpcGtVR3FjTVJJClFhQkJOUEg2VFN3dlJkQUlFMHVV
            RkZFRlZxQkdGZ0N1VVdKSHpTWEZONncKLS0tIEErekZkdHhVRGVLR0JxYVROc0JR
            dW1INDgxZzlCOG5QY1V1THN4cG8reUUKfdHjJFDGaqyOPpIBY87XydrgYMYJeP6H
            3v7VXRgdWeznGmFOnvZCIqflxV6Z58DOVoD4nqQ8hQMOuwwAeNgXow==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBsVHJZNy9JYUhGNnlvVWk3
            aW9XTFVzVUcvUldqY3QzNVJrVVV5RjY5M21BCkJtSXJrVnFTK0M2Vm1lSHBRdUwv
            THNPVkFCUUh6YU01UGpBaWF1QWd4RTgKLS0tIDVXWWhER0lSeVg4WlBjQTRMTjcw
            MmZiRjBKTUVvSDM1MmVEMWpuM0xNNU0KbcZJflE79UX9rkRkrfFM064dPtQIiVe2
            dEZ8MlwMdc91ndN0rzxPLQjFuvrYY88lKmDOe7o18ALCFkhuGurAug==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    lastmodified: "2026-12-25T18:09:51Z"
    mac: ENC[AES256_GCM,data:pmTFuvpubjWK0UMrhn6k2+YSZN9VSJmtUvQFek+f7WW2VM4GOnpoffxextwKwtKxzAMaow4rtZQ5+uBOyMsnWd+BYjpPxgxKSk7gdL8ostoT5zTGyvgZT6j1DvettxkiSxI5SLuRyKs/AhsQdI/wkwkFs3/pq2WZJgpX8i6RMko=,iv:EYuyBH0zE/XDityd07WlAoT4y5nfhoAE3lIi+r4vMbs=,tag:uCwG092I4Z6cnefoZZ6qtg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
