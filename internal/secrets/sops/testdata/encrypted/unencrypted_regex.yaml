user: someone
#ENC[AES256_GCM,data:4Ohlc44=,iv:jOBEK28lThS091PH12QuAhrmoAUw9R+t1UfrNxcV6sw=,tag:7bkS7+3AOqazFQwHS3GcZA==,type:comment]
password: ENC[AES256_GCM,data:y7nsHGHdKT3RiGLi,iv:/cvjtSD1D4DyBy2LLeozWHvcOBI5rq/C/5H6IbVOoIc=,tag:qiGKh5MOk8ZgTIegCybgNg==,type:str]
port: ENC[AES256_GCM,data:CqnhMw==,iv:LdOnZrjLi9wOD1LeOI0iscqx7KUnwckrxaKBhVyY1Xs=,tag:uJN+V4LHUExy958KlheYnw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBMVjUrWU4ydElVdmJXOU9r
            ZWVSYnMzdkR6dnJxY2ZxYmNPVWtBY0gxRjFjCnJ4aUdwdXNHTjZLNWlnUXZFTmwx
            VkxkVXJQdmczQ1g1QllzTCtlQzhFd0UKLS0tIG5yMnhRT2JzWC9pVTFXUG10TTVS
            S2IxaW1FSjh0SVlNaDRBSzgzdit2UVkKMTr+ilJOJmLV9GO1SyW00sYGDTIiryrB
            JB5QdtqyJscUF6354erc/5MOtNkI8elpuw9iyEa1gAY9fiAplyPNbw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA4aDhUb1oxZVA3QkIxUHor
            NEl4cEd3a1p5Wkd4aWpONFozZnJPZmo0Z0dvCmdMbVU3N0JkekgzbTJwMnVQOFZq
            aDhIS2hMdmxrVFRWdlVIYVBzM1hmUUkKLS0tIEpORDFUcTZFTC84bzF2ODRXNUhx
            NXBIWjlpMnRMb0dzeGs3dFdFZllVRFUK0d7FabYEePb3QsQdhxp8z+LqqMKcZDLf
            s8F9o/p+lyyvy76psGHYXj11q+t8/NuqXG+7pXSJgAoFfQ3M4PpPfw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    lastmodified: "2026-12-25T18:09:51Z"
    mac: ENC[AES256_GCM,data:9M5WttKXzBTg5qBSEDPXLL29xd52lPo/Y5YRGnM+d4tIe88V9NyyCdUYHj9tW3cxiiQAWzhvNaH9lHqFpWFzMzK0kt9TGjTYkECFH87zHd/FhkE86BbycPtXlrVFe0rTQagSzxgU9FGIxpOJgx5UoWFLYOOCnWY4QgVBI/VPxwk=,iv:RzgHRF8lJO5+53NJfOiphfMGRN/e181/F30/wHVNc88=,tag:BDYu/YjYUbCEMsrnnuZ1BA==,type:str]
    unencrypted_regex: ^user
    version: 3.13.1
