user: someone
# hide
password: ENC[AES256_GCM,data:q+YGUHrpV0VK2fTx,iv:+uz8xMmiafaSxEWzHGgLUpicvCD18Hfq3sLbaAAEemI=,tag:4M5iRthdPaPaChYv+t18Xg==,type:str]
port: "1:30"
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBzSXptWkx3MzgvUnl0Ymhu
            Qm43WmtoaWFvd0RvRm13T1FieDRVd0cza2pNCnVxaGpURTNxaHYxRThYNzlLbE9v
            VXk3T2UrcjhMclBuUCsrcStDNGlvS2MKLS0tIGUxaTg5ZjZBRVg2NE9MMExxS2RT
            TzNpU3pEVUkwclB1N3ZNM1oxSzNYaVEK3OGBYKKjAZ8q1K8ydh6ZkBAXPuPAqywf
            sSe7l5aeXVAoNv6cOOAsCZpP4qZhe0Aa1XukeFgMY8loc0GDnHrtbg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBoeW0zaU5CNDFSL0tPNXVJ
            dXVZVWJMK2E1azZ1T2RlNjZoK3dTVitTT25zCnBGTnFyTEd0SVEzNCtSbVhzWkJX
            OE5nd1FUOS9rbXlIRm9WM1kwQnNNU2sKLS0tIDRaZHcrNW8zYzEvbFM3bUJkb0FM
            dkM1a0UxemhmQWd2L1NCcTdPd1ZOVnMKtRwSFA5phnZs1ZGwacGiJkA9jp7otTuG
            NAcLmBeYimUw8UDyzS6weuT0m2C2ujGNadXY5dLlF/rPDYwR0YPclw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    encrypted_regex: ^pass
    lastmodified: "2026-12-25T18:09:51Z"
    mac: ENC[AES256_GCM,data:EDnx0FWNrlSjQbWoPUbuUXZtlRgnxedzu3jsyNv7j/cj0kZyweDuhfn/2XWWIAt+DvisZfSekJftO8D9WpP55G4EWYhUbS+x3SrPPOs1/PKkk66QLejROc0MMP1w9ULqjD36YtPuolL9PHYrRVUQEYHcNrAATlnBLiX4swtVYBM=,iv:hXtBRtJqKuqFbp0zkEfkmHtgCkiQ1ByUwc33O05xmi8=,tag:k0I7pSxveDl/tDXeDYhNtg==,type:str]
    version: 3.13.1
