user: someone
# hide
password: ENC[AES256_GCM,data:m3d7ipV7LsrlOhdM,iv:iJOKeL+IHVMldLHj9/Ugk2FccvjLoabcNTZv1yjO8XM=,tag:1U+V3dubVTvic9lQj6RQRA==,type:str]
port: "1:30"
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAwQTZzV2VDcGhBSjA1c01W
            WVM4N2hPRFBoSHd0Yy85Yk05RVYwYW91RzBZCkJaNzBBOE05LzRTYm82NzJyRG1X
            a1BjV1dCN3VSTjBpd3lxc3lPcW91eVUKLS0tIHU1NVlsUkNCb1A1K3h2QXJSeVU0
            RFNBaW1NR0dpc2p5d0MzTkNPdmFXSFUKALL3OWbjTDjoHqIrJWI44NzSW4pI2huT
            o44dgDrlfzZunTfjgsqPC3gSAh3rXdVJWQUF6s3xZQREKliWCgL9zQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBSUlFKVHlYWnkrM1BLZVZt
            MkZVVmh1WFFtUDV6NDBJeCtRVkZhT2p3SXhZCjZGM2hFWnY0bjFncXdiNTZWdVBE
            SS9namNsK2tLSEJBZ2tkTi9ieWF3U0kKLS0tIG1HVlUycGlTQnlJV0V0S3l1VWx6
            UWhFQk4ySkZ6OFlvYVhzWk40U2luN2MKZUDPC/s5C4dC0soE9IlfCvmGr6IErFBU
            xTvbo3rtSSESXs/bK5nwLWGhcr7DYFIbVAt2ON9BQxI49qCxApkvTQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    encrypted_suffix: word
    lastmodified: "2026-12-25T18:09:52Z"
    mac: ENC[AES256_GCM,data:dDDu5vA9Wgo8zE5cQ8J07+9BGux7yLUEsKpFz5y0B9I5za+qRdmBIxTcvcduJRyODhuYjtC+rlnGbKTrHp4pq2xhy4EtBb1PLwl36jTHaX0vhHUWCHrAAm3zuwny3FABkn1W5LNr4g0llqj+vg9prJlsEn4JIKRMDCBkKhCZhtY=,iv:dwkPY2ED1YWHX3zqHbo+T255H1fnxK+hiChNfZlvBp0=,tag:XGl3u26bsa2x4nCO8hqinw==,type:str]
    version: 3.13.1
