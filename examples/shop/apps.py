from shop import storefront, warehouse

# By the path at which each is served.
APPS = {"/api/inngest": storefront, "/warehouse/api/inngest": warehouse}
