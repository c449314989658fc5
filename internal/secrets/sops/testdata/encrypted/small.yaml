user: ENC[AES256_GCM,data:Za9juwexFg==,iv:y+ugVu0oZg+Ey8S+lJml7StGv9+MIfxWTy3VHo9MT+g=,tag:0J7oIIPjYC93nSRVMrXWfw==,type:str]
#ENC[AES256_GCM,data:RaHvubw=,iv:TLir3z6gwm6kyhbNup510ZdfhmdBOAgjryns6uVFOOs=,tag:0jmu0LwmPDQiCfgMxr/W6Q==,type:comment]
password: ENC[AES256_GCM,data:Lb3BrgwPukKTxxvj,iv:X9++2kL0ZvWKJdjTaPEWKkjyA4+J4ny9Sd1Z1zgxo/4=,tag:pDbdRxgcppCaZ25bU5TOXA==,type:str]
port: ENC[AES256_GCM,data:ByzKnA==,iv:iZorc8568Xi8EnKRewtknRavcyDQak58NwQ52YIXBJI=,tag:kVvDlfhJYx5qoDcjymJXRA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBxVWlxYUlPUGFVU3Jjd2xZ
            bGVVZUtqQitTTU5VSlJVb0lkQitLVFdoblEwCjIwZnpMdzQxdkwweVpQUnhIaVBH
            UjZqTmtSTkJ0QTg1QkM0ZVZqcnhDMWMKLS0tIGRIYVRPblYrbGppVEVwQlo1Si9t
            dUlSRHZwZFhKWUpCSkV3ZXFOcmFhcUEK8HdhdpxOtcIJ7qTpE6QXm7E2GkhbC/6z
            N80dRNiNrzWJIVl7+bH01dRZsl++rMtu2jYIHpggpQDANBeuhUtXDw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBxT0lqaWNXbjNlL3BGVE1T
            TjcwNy9KcmNZeEc0MWJ0TytWYTIwVDNsM0hNCmtLUTllZ1ptR09LcmVtUHRiVTU1
            c1FxR3RSNG5CTjJBOWVrdm0xT3BaY0kKLS0tIHFSQVR5STRrbDlPK3BTaVMyZUJR
            YnlxRDFJSklrc3BYUDE4SGZwUkMrdjAKTDQ1nbuYrjTPYZhYCwJGxsyy3kqpJCdf
            MGiZX8SIKuCSXAYWVMFdtszL3+GPPsbF0Hzg9L3J8BDjl/EoPJNuPw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    lastmodified: "2026-12-25T18:09:50Z"
    mac: ENC[AES256_GCM,data:jLGV5BbspbMSzAll8Xiu9R/j2780JoqwlCSQVjs9Z/nJeQPIgDHM0aw59ReB25y7b8uSdUdUjcT/vseTaEcGw/i1y5zWXsKob1Q6zveK0UW8rmkYqyBjF5B0HbnyC3oNOy41wn8oowTb8mYWkVHxvEkhvMfnnSpR+e+znKwODoA=,iv:azf5wB2qdqgt1+roQhQzDuACoXH6aLMyTNxPgNNqEEU=,tag:GFkRAF3ToFZjl3DUPrkx6w==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
